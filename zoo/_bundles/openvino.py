"""A bundle in OpenVINO, in the quickest arithmetic that keeps it within its tolerance."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from zoo._formats.manifest import Manifest
from zoo._inference.parity import known_answer_error
from zoo._openvino import engine
from zoo._openvino.compiled import CompiledStage, Settings
from zoo._openvino.shelf import Shelf
from zoo._ort.providers import Placement
from zoo._ort.runners import StageRunner
from zoo._signature.outputs import ImageOutput
from zoo._signature.stages import StageSpec
from zoo._utils.errors import ZooError
from zoo._utils.files import cores
from zoo._utils.progress import log

_BF16_SHARE = 0.6  # of the tolerance that the known answer may take. The rest is for other inputs.


class OpenVINORunner(StageRunner):
    """A schedule, and the rounding to bytes, stay in ONNX Runtime: they must be exact."""

    def __init__(self, graphs: Path, manifest: Manifest, settings: Settings) -> None:
        self.settings, self.shelf = settings, Shelf(manifest.digest)
        outputs = manifest.signature.outputs
        self._bytes = {output.name for output in outputs if isinstance(output, ImageOutput)}
        super().__init__(graphs, manifest.signature, manifest.stages, Placement(threads=1))

    @property
    def device(self) -> str:
        return "openvino"

    def with_settings(self, **changes: Any) -> Self:
        """A runner that shares this one's graphs."""
        other = copy.copy(self)
        other.settings = replace(self.settings, **changes)
        return other

    def open(self, path: Path, stage: StageSpec) -> Any:
        if self.reads_only_options(stage) or self._bytes.issuperset(stage.outputs):
            return super().open(path, stage)
        return CompiledStage(path, self.shelf)

    def call(self, stage: StageSpec, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        if isinstance(session := self.sessions[stage], CompiledStage):
            return session(tensors, self.settings)
        return super().call(stage, tensors)


def _error(folder: Path, manifest: Manifest, runner: OpenVINORunner) -> float:
    """Of the known answer. Past the tolerance, it raises. What it compiles for that is dropped."""
    key = "error", runner.settings.bf16
    if stored := runner.shelf.get(key):
        if stored.startswith(b"!"):
            raise ZooError(stored[1:].decode())
        return float(stored)
    try:
        error = known_answer_error(folder, manifest, runner.run, "this CPU")
    except ZooError as failure:
        if not failure.__cause__:  # a wrong answer, which would be as wrong next time
            runner.shelf.put(key, f"!{failure}".encode())
        raise
    finally:
        for session in runner.sessions.values():
            if isinstance(session, CompiledStage):
                session.forms.clear()
    runner.shelf.put(key, str(error).encode())
    return error


def may_take_bf16(manifest: Manifest) -> bool:
    """Float32's own tolerance, whose measure is the peak, never allows it."""
    return manifest.parity.measure == "rms" and engine.has_bf16()


def on_openvino(folder: Path, manifest: Manifest, threads: int | None) -> OpenVINORunner:
    """Export checked the graphs in another runtime, so this first replays their known answer."""
    graphs, parity = folder.absolute() / manifest.graphs, manifest.parity
    exact = OpenVINORunner(graphs, manifest, Settings(threads or cores()))
    if may_take_bf16(manifest):
        quick = exact.with_settings(bf16=True)
        with suppress(ZooError):
            if _error(folder, manifest, quick) <= _BF16_SHARE * parity.tolerance:
                log.info("Using OpenVINO, in bf16.")
                return quick
        log.info("bf16 would come too near this bundle's tolerance of %g.", parity.tolerance)
    _error(folder, manifest, exact)
    log.info("Using OpenVINO.")
    return exact
