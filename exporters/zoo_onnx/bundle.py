"""Writing a bundle: its graphs, their check, its card and its manifest."""

import gc
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnxruntime

from zoo.plugin import log
from zoo.plugin.exporter import CARD, ExportJob, Manifest, describe_files, file_names
from zoo_onnx import triton
from zoo_onnx.cases import case, check_independence, without_samples
from zoo_onnx.graphs import write_graphs
from zoo_onnx.readme import bundle_card
from zoo_onnx.reduced import nncf
from zoo_onnx.trace import IR_VERSION, OPSET, trace_stages
from zoo_onnx.verify import known_answer_tolerance, verify

KNOWN_ANSWER = "known_answer.npz"


def write_bundle(job: ExportJob, folder: Path) -> None:
    graphs = triton.graph_folder(job) if job.format == "triton" else "."
    (folder / graphs).mkdir(parents=True, exist_ok=True)
    if job.target == "openvino":
        nncf.library()
    log.info("Tracing %s", ", ".join(stage.name for stage in job.program.stages))
    models = dict(trace_stages(job.program))
    log.info("Computing PyTorch's answers")
    cases = [case(job, which) for which in (0, 1)]
    public = without_samples(job)
    known = case(public, 0) if public else cases[0]
    check_independence(job, cases[1])
    written = write_graphs(job, models, folder / graphs)
    del models
    job.release()
    gc.collect()  # the traces are cyclic, and hold the weights too
    parity = verify(job, folder / graphs, written, cases)
    own_tolerance = known_answer_tolerance(job, folder / graphs, written, known) if public else None
    if job.format == "triton":
        triton.write_config(job, folder, written.pipeline, known.expected)
    np.savez(folder / KNOWN_ANSWER, allow_pickle=False, **known.feeds, **known.expected)
    card = bundle_card(job, parity, graphs, written)
    (folder / CARD).write_text(card, encoding="utf-8", newline="\n")
    tools = {name: version(name) for name in ("plugzoo", "torch", "onnx", "onnxscript")}
    Manifest(
        **job.record.about(),
        format=job.format,
        precision=job.precision,
        reduced_share=written.reduced_share,
        target=job.target,
        opset=OPSET,
        ir_version=IR_VERSION,
        signature=job.program.signature,
        stages=tuple(job.program.stages),
        cpu_twins=written.twins,
        graphs=graphs,
        files=describe_files(folder, set(file_names(folder)) - {CARD}),
        parity=parity,
        known_answer=KNOWN_ANSWER,
        known_answer_tolerance=own_tolerance,
        source={"weights_sha256": job.weights_sha256, "origin": job.record.origin},
        tools=tools | {"onnxruntime": onnxruntime.__version__},
    ).write(folder)
