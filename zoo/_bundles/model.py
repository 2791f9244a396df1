"""A model that runs a bundle."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from zoo._bundles.devices import open_runner
from zoo._bundles.openvino import OpenVINORunner
from zoo._formats.folder import read_assets
from zoo._formats.manifest import PIPELINE, verified_manifest
from zoo._inference.model import CPUS, Model, Runner
from zoo._ort.runners import StageRunner
from zoo._signature.options import Value
from zoo._signature.signature import Signature
from zoo._utils.errors import ZooError
from zoo._utils.files import cores

_SMALL_BYTES = 2**28  # of a bundle that may be loaded twice


def _stamp(graphs: Path) -> tuple[int, int]:
    found = (graphs / PIPELINE).stat()
    return found.st_ino, found.st_mtime_ns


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
        self._signature = manifest.signature.with_assets(read_assets(folder, manifest.signature))
        self._graphs = folder.absolute() / manifest.graphs
        self._stamp = _stamp(self._graphs)
        self.backend = open_runner(folder, manifest, device, threads, provider_options or {})
        self._cores = threads or cores()

    @property
    def device(self) -> str:
        return self.backend.device

    @property
    def module(self) -> NoReturn:
        raise ZooError("A bundle has no PyTorch module. Load the model it was exported from.")

    def save(self, folder: str | os.PathLike[str]) -> NoReturn:
        raise ZooError(
            "A bundle cannot be saved as a model folder. Copy the bundle's folder, or save the "
            "model it was exported from. For pictures, call it and save the result."
        )

    def describe(self, chosen: Mapping[str, Value]) -> Signature:
        return self._signature

    def runner(self, signature: Signature, options: Mapping[str, Value]) -> StageRunner:
        return self.backend

    @cached_property
    def _side_by_side(self) -> StageRunner | None:
        """For a batch on each core. None if the folder no longer holds the loaded bundle."""
        manifest = self.manifest
        if max(info.size or 0 for info in manifest.files.values()) >= _SMALL_BYTES:
            return None
        if isinstance(self.backend, OpenVINORunner):
            return self.backend.with_settings(lanes=self._cores)
        with suppress(OSError):
            if self._stamp == _stamp(self._graphs):
                placement = replace(self.backend.placement, threads=1)
                return StageRunner(
                    self._graphs, manifest.signature, manifest.stages, placement, manifest.cpu_twins
                )
        return None

    def lanes(self, runner: Runner, count: int) -> tuple[Runner, int]:
        """Small operators keep few threads busy, so each core is better given its own items.

        One batch that passes once is over too soon for that to pay.
        """
        lanes = self._cores
        if count <= self._signature.max_batch and not any(stage.repeat for stage in runner.stages):
            return runner, 1
        enough = count >= 2 * lanes and (self.max_batch or lanes) >= lanes > 1
        if enough and self.device in CPUS and self._side_by_side:
            return self._side_by_side, lanes
        return runner, 1
