"""A model that runs a bundle in ONNX Runtime, on the device that suits. Imports no torch."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from zoo._errors import ZooError
from zoo._files import home
from zoo._manifest import Manifest, verified_manifest
from zoo._model import Model, parse_device
from zoo._options import Value
from zoo._progress import log
from zoo._providers import Placement, driver
from zoo._runners import DeviceRunner, StageRunner
from zoo._signature import Signature


def _on_gpu(folder: Path, manifest: Manifest, placement: Placement) -> DeviceRunner:
    if obstacle := placement.obstacle():
        raise ZooError(f"Cannot run on {placement.device}: {obstacle}")
    if manifest.target == "cpu":
        raise ZooError(
            f"Cannot run on {placement.device}: this bundle is for the CPU. "
            "Export the model with --target cuda or --target portable."
        )
    return DeviceRunner(folder, manifest.signature, manifest.stages, placement)


def _open(
    folder: Path, manifest: Manifest, device: str, threads: int | None, options: Mapping[str, Any]
) -> StageRunner:
    kind, index = parse_device(device)
    # TensorRT names an engine after the graph alone, so other weights need another folder.
    engines = (
        home() / "tensorrt" / hashlib.sha256(msgspec.json.encode(manifest.payload)).hexdigest()
    )
    if kind not in ("auto", "cpu"):
        return _on_gpu(folder, manifest, Placement(kind, index, threads, options, engines))
    if kind == "auto" and manifest.target != "cpu" and (driver() or (0,))[0]:
        try:
            return _on_gpu(folder, manifest, Placement("cuda", 0, threads, options))
        except ZooError as error:  # there is a GPU, so its owner will want to know
            log.warning("Using the CPU. %s", error)
    placement = Placement("cpu", 0, threads, options)
    return StageRunner(folder, manifest.signature, manifest.stages, placement)


class BundleModel(Model):
    def __init__(
        self,
        folder: Path,
        device: str,
        threads: int | None = None,
        max_batch: int | None = None,
        provider_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.manifest = manifest = verified_manifest(folder)
        super().__init__(manifest, max_batch)
        graphs = folder / manifest.graphs
        self.backend = _open(graphs, manifest, device, threads, provider_options or {})

    @property
    def device(self) -> str:
        return self.backend.placement.device

    @property
    def module(self) -> NoReturn:
        raise ZooError("A bundle has no PyTorch module. Load the model it was exported from.")

    def describe(self, chosen: Mapping[str, Value]) -> Signature:
        return self.manifest.signature

    def runner(self, signature: Signature, options: Mapping[str, Value]) -> StageRunner:
        return self.backend
