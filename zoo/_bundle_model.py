"""A model that runs a bundle's stages in ONNX Runtime. Imports no torch."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from zoo._errors import ZooError
from zoo._folder import About
from zoo._manifest import stage_file
from zoo._model import Model
from zoo._options import Value
from zoo._sessions import open_sessions
from zoo._signature import Signature
from zoo._wiring import Tick, Wiring, execute


class StageRunner:
    """The ONNX Runtime back end. Stage by stage, it can show progress and be interrupted."""

    def __init__(
        self,
        folder: Path,
        signature: Signature,
        stages: Sequence[Wiring],
        device: str = "cpu",
        threads: int | None = None,
        provider_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.signature, self.stages = signature, stages
        paths = [folder / stage_file(stage) for stage in stages]
        self.placement, sessions = open_sessions(paths, device, threads, provider_options or {})
        self._sessions = dict(zip(stages, sessions, strict=True))

    def upload(self, array: np.ndarray) -> np.ndarray:
        return array

    def download(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def call(self, stage: Wiring, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._sessions[stage](dict(zip(stage.inputs, tensors, strict=True)))

    def run(
        self, feeds: Mapping[str, np.ndarray], tick: Tick = lambda: None
    ) -> dict[str, np.ndarray]:
        return execute(self, feeds, self.signature.result_wires, tick)


class BundleModel(Model):
    def __init__(self, about: About, runner: StageRunner, max_batch: int | None) -> None:
        super().__init__(about, max_batch)
        self._runner = runner

    @property
    def device(self) -> str:
        return self._runner.placement.device

    @property
    def module(self) -> NoReturn:
        raise ZooError("A bundle has no PyTorch module. Load the model it was exported from.")

    def describe(self, chosen: Mapping[str, Value]) -> Signature:
        return self._runner.signature

    def runner(self, signature: Signature, options: Mapping[str, Value]) -> StageRunner:
        return self._runner
