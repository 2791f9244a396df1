"""Writing a bundle: trace, save, join, verify, describe."""

import gc
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx_ir as ir
import onnxruntime

from zoo.plugin import CARD, PIPELINE, ExportJob, Manifest, describe_files, log, stage_file
from zoo_onnx.compose import compose
from zoo_onnx.readme import bundle_card
from zoo_onnx.trace import IR_VERSION, OPSET, trace_stages
from zoo_onnx.verify import verify
from zoo_onnx.weights import WEIGHTS, WeightFile

KNOWN_ANSWER = "known_answer.npz"


def _write_graphs(job: ExportJob, folder: Path) -> None:
    stages = []
    log.info("Tracing %s", ", ".join(stage.name for stage in job.program.stages))
    with (folder / WEIGHTS).open("wb") as file:
        weights = WeightFile(file)
        for stage, model in trace_stages(job.program):
            weights.take(model)
            ir.save(model, folder / stage_file(stage))
            stages.append((stage, model))
    ir.save(compose(job.program.signature, stages), folder / PIPELINE)


def write_bundle(job: ExportJob, folder: Path) -> None:
    _write_graphs(job, folder)
    gc.collect()  # the traces are cyclic, and hold transposed copies of the weights
    parity, case = verify(job.program, folder)
    np.savez(folder / KNOWN_ANSWER, allow_pickle=False, **case.feeds, **case.expected)
    (folder / CARD).write_text(bundle_card(job, parity), encoding="utf-8", newline="\n")
    tools = {name: version(name) for name in ("plugzoo", "torch", "onnx", "onnxscript")}
    Manifest(
        **job.record.about(),
        format=job.format,
        precision=job.precision,
        target=job.target,
        opset=OPSET,
        ir_version=IR_VERSION,
        signature=job.program.signature,
        stages=tuple(job.program.stages),
        files=describe_files(folder, {path.name for path in folder.iterdir()} - {CARD}),
        parity=parity,
        known_answer=KNOWN_ANSWER,
        source={"weights_sha256": job.weights_sha256, "origin": job.record.origin},
        tools=tools | {"onnxruntime": onnxruntime.__version__},
    ).write(folder)
