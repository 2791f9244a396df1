"""The `onnx` exporter. Torch and ONNX are imported inside the hook, so listing stays instant."""

from __future__ import annotations

from pathlib import Path

from zoo import plugin


@plugin.hookimpl
def zoo_formats() -> list[plugin.Format]:
    return [plugin.Format("onnx")]


@plugin.hookimpl
def zoo_write_bundle(job: plugin.ExportJob, folder: Path) -> None:
    from zoo_onnx.bundle import write_bundle

    write_bundle(job, folder)
