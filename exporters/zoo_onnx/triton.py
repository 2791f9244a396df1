"""The layout of a Triton Inference Server model repository, and its `config.pbtxt`."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from zoo.plugin import TextInput
from zoo.plugin.exporter import PIPELINE, ExportJob, Placement, Session

_TYPES = {"float32": "FP32", "float64": "FP64"}  # Triton has the others in capitals
_GPU_BATCH = 32
_QUEUE_MICROSECONDS = 1000
_NO_TF32 = """optimization { execution_accelerators { gpu_execution_accelerator {
  name: "cuda" parameters { key: "use_tf32" value: "0" }
} } }"""


def model_name(job: ExportJob) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", job.record.architecture)


def graph_folder(job: ExportJob) -> str:
    """For a graph with a data file, Triton wants a folder of the graph's name."""
    return f"{model_name(job)}/1/{PIPELINE}"


def _tensor(role: str, name: str, dtype: str, dims: Sequence[int]) -> str:
    """`dims` leave out the batch. Where none remain, a request carries an axis of 1."""
    kind = _TYPES.get(dtype, dtype.upper())
    fields = [f"name: {json.dumps(name)}", f"data_type: TYPE_{kind}", f"dims: {list(dims) or [1]}"]
    return f"{role} {{ {' '.join(fields)}{'' if dims else ' reshape { shape: [] }'} }}"


def write_config(
    job: ExportJob, folder: Path, pipeline: str, results: Mapping[str, np.ndarray]
) -> None:
    """`pipeline` names the graph that a CPU can load, and `results` are those of any run.

    Triton joins only requests of one shape, so an input's axes are fixed where they can be. An
    output's must be as ONNX Runtime reports them, with -1 for any that it cannot tell.
    """
    signature = job.program.signature
    fixed = {o.name: o.default for o in signature.options if isinstance(o.default, int)}
    for kind in signature.input.parts:
        if isinstance(kind, TextInput):
            fixed[str(kind.tensors()[kind.name].shape[1])] = kind.max_words

    def dims(shape: Sequence[int | str]) -> list[int]:
        return [fixed.get(axis, -1) if isinstance(axis, str) else axis for axis in shape]

    outputs = Session(folder / graph_folder(job) / pipeline, Placement()).native.get_outputs()
    shapes = {o.name: [n if isinstance(n, int) else -1 for n in o.shape[1:]] for o in outputs}
    on_cpu = job.target in ("cpu", "openvino")
    lines = [
        'backend: "onnxruntime"',
        f"max_batch_size: {max(signature.max_batch, 1 if on_cpu else _GPU_BATCH)}",
        f"dynamic_batching {{ max_queue_delay_microseconds: {_QUEUE_MICROSECONDS} }}",
        *(["instance_group { kind: KIND_CPU }"] if on_cpu else [_NO_TF32]),
        *(
            _tensor("input", name, spec.dtype, dims(spec.shape[1:]))
            for name, spec in signature.tensors().items()
            if spec.shape  # the others are options, which are frozen
        ),
        *(
            _tensor("output", name, results[name].dtype.name, shape)
            for name, shape in shapes.items()
        ),
    ]
    (folder / model_name(job) / "config.pbtxt").write_text("\n".join(lines) + "\n", "utf-8")
