"""The ONNX exporter. Torch and ONNX are imported inside the hook, so listing stays instant."""

from __future__ import annotations

from pathlib import Path

from zoo import plugin

_PRECISIONS, _TARGETS = ("fp32", "fp16", "int8"), ("portable", "cpu", "openvino", "cuda")
_PAIRS = [
    ("fp32", "portable"),
    ("fp16", "portable"),
    ("fp32", "cpu"),
    ("int8", "cpu"),
    ("int8", "openvino"),
    ("fp16", "cuda"),
    ("fp32", "cuda"),
]


@plugin.hookimpl
def zoo_formats() -> list[plugin.Format]:
    return [
        plugin.Format("onnx", _PRECISIONS, _TARGETS, _PAIRS),
        plugin.Format("triton", _PRECISIONS, _TARGETS, _PAIRS, freezes=True),
    ]


@plugin.hookimpl
def zoo_write_bundle(job: plugin.ExportJob, folder: Path) -> None:
    from zoo_onnx.bundle import write_bundle

    write_bundle(job, folder)
