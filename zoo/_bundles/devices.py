"""Opening a bundle on the device that was asked for, or on the best one that works."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo._bundles.openvino import may_take_bf16, on_openvino
from zoo._formats.manifest import Manifest
from zoo._inference.model import parse_device
from zoo._openvino import engine
from zoo._ort.providers import Placement, driver
from zoo._ort.runners import DeviceRunner, StageRunner
from zoo._utils.errors import ZooError
from zoo._utils.files import home
from zoo._utils.progress import log

_FOR_GPUS = ("portable", "cuda")
_FOR_OPENVINO = ("portable", "openvino")


def _on_gpu(graphs: Path, manifest: Manifest, placement: Placement) -> DeviceRunner:
    if obstacle := placement.obstacle():
        raise ZooError(f"Cannot run on {placement.device}: {obstacle}")
    if manifest.target not in _FOR_GPUS:
        raise ZooError(
            f"Cannot run on {placement.device}: this bundle is for the CPU. "
            "Export the model with --target cuda or --target portable."
        )
    # For this target, a twin has the expansions of operators that only the CUDA provider runs.
    twins = manifest.cpu_twins if manifest.target == "cuda" != placement.kind else ()
    return DeviceRunner(graphs, manifest.signature, manifest.stages, placement, twins)


def _on_openvino(
    folder: Path, manifest: Manifest, threads: int | None, options: Mapping[str, Any]
) -> StageRunner:
    try:
        if not engine.is_installed():
            raise ZooError(f"it is not installed. To fix that: {engine.GET_OPENVINO}")
        if manifest.target not in _FOR_OPENVINO:
            raise ZooError(
                "this bundle has ONNX Runtime's own operators. "
                "Export the model with --target portable or --target openvino."
            )
        if options:
            raise ZooError("provider_options are ONNX Runtime's.")
        return on_openvino(folder, manifest, threads)
    except ZooError as error:
        raise ZooError(f"Cannot run on openvino: {error}") from error


def open_runner(
    folder: Path, manifest: Manifest, device: str, threads: int | None, options: Mapping[str, Any]
) -> StageRunner:
    """`auto` says why it passes over a device that is there, since its owner will want to know."""
    (kind, index), graphs = parse_device(device), folder.absolute() / manifest.graphs
    if kind == "openvino":
        return _on_openvino(folder, manifest, threads, options)
    if kind not in ("auto", "cpu"):
        # TensorRT names an engine after the graph alone, so other weights need another folder.
        engines, half = home() / "tensorrt" / manifest.digest, manifest.precision == "fp16"
        return _on_gpu(graphs, manifest, Placement(kind, index, threads, options, engines, half))
    if kind == "auto" and manifest.target in _FOR_GPUS and (gpus := (driver() or (0,))[0]):
        try:
            return _on_gpu(graphs, manifest, Placement("cuda", index % gpus, threads, options))
        except ZooError as error:
            log.warning("Using the CPU. %s", error)
    suits = manifest.target in _FOR_OPENVINO and not options
    if kind == "auto" and suits and engine.is_installed():
        try:
            if not manifest.cpu_twins or may_take_bf16(manifest):
                return _on_openvino(folder, manifest, threads, options)
            log.info("Using ONNX Runtime, whose convolutions beat OpenVINO's in float32.")
        except ZooError as error:
            log.warning("Using ONNX Runtime. %s", error)
    placement = Placement("cpu", 0, threads, options)
    return StageRunner(graphs, manifest.signature, manifest.stages, placement, manifest.cpu_twins)
