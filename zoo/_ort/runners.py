"""The ONNX Runtime back ends. Stage by stage, they can show progress and be interrupted."""

import threading
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from zoo._formats.manifest import stage_file
from zoo._ort.memory import Memory, Tensor
from zoo._ort.providers import Placement
from zoo._ort.resident import ResidentStage
from zoo._ort.sessions import Session
from zoo._signature.inputs import BATCH
from zoo._signature.signature import STEP, Signature
from zoo._signature.stages import StageSpec, Tick, execute, needed, run_stage
from zoo._utils.errors import ZooError


class StageRunner:
    """On the CPU. Of the stages named in `twins`, it takes the graph that is meant for that."""

    def __init__(
        self,
        folder: Path,
        signature: Signature,
        stages: Sequence[StageSpec],
        placement: Placement | None = None,
        twins: Collection[str] = (),
    ) -> None:
        self.signature, self.stages = signature, stages
        self.placement = placement or Placement()
        self._options = {n for n, spec in signature.tensors().items() if BATCH not in spec.shape}
        self.sessions = {}
        for stage in stages:
            path = folder / stage_file(stage, stage.name in twins)
            self.sessions[stage] = session = self.open(path, stage)
            extra = len(session.outputs) - len(stage.outputs)  # the next step's number
            if session.inputs != list(stage.inputs) or extra not in (0, STEP in stage.inputs):
                raise ZooError(f"{path} does not fit the bundle's manifest.")

    @property
    def device(self) -> str:
        return self.placement.device

    def reads_only_options(self, stage: StageSpec) -> bool:
        """Such a stage, as a schedule, is tiny. On the host, it rounds alike everywhere."""
        return self._options.issuperset(stage.inputs)

    def open(self, path: Path, stage: StageSpec) -> Any:
        return Session(path, self.placement)

    def upload(self, array: np.ndarray) -> Tensor:
        return array

    def download(self, tensor: Tensor) -> np.ndarray:
        return tensor

    def call(self, stage: StageSpec, tensors: Sequence[Tensor]) -> list[Tensor]:
        results = self.sessions[stage](dict(zip(stage.inputs, tensors, strict=True)))
        return results[: len(stage.outputs)]

    def run(
        self, feeds: Mapping[str, np.ndarray], tick: Tick = lambda: None, wanted: Sequence[str] = ()
    ) -> dict[str, np.ndarray]:
        return execute(self, feeds, wanted or self.signature.result_tensors, tick)


class DeviceRunner(StageRunner):
    """On a GPU, where the tensors stay from the first stage to the last."""

    def __init__(
        self,
        folder: Path,
        signature: Signature,
        stages: Sequence[StageSpec],
        placement: Placement,
        twins: Collection[str] = (),
    ) -> None:
        self._memory = Memory(placement)
        # A CUDA graph belongs to the thread that recorded it, and replays share their buffers.
        self._thread = ThreadPoolExecutor(1)
        super().__init__(folder, signature, stages, placement, twins)

    def open(self, path: Path, stage: StageSpec) -> Any:
        if self.reads_only_options(stage):
            return Session(path, Placement(threads=1))
        return ResidentStage(path, self.placement, self._memory)

    def upload(self, array: np.ndarray) -> Tensor:
        return self._memory.upload(array)

    def download(self, tensor: Tensor) -> np.ndarray:
        return self._memory.download(tensor)

    def call(self, stage: StageSpec, tensors: Sequence[Tensor]) -> list[Tensor]:
        if isinstance(session := self.sessions[stage], Session):
            return list(map(self.upload, super().call(stage, tensors)))
        return session(tensors)[: len(stage.outputs)]

    def _looped(self, stage: StageSpec, tensors: dict[str, Tensor], count: int, tick: Tick) -> bool:
        """Run a repeated stage as replays that feed each other, if it can be."""
        session = self.sessions[stage]
        carried = [*stage.outputs, STEP] if STEP in stage.inputs else stage.outputs
        if count < 2 or isinstance(session, Session) or len(session.outputs) != len(carried):
            return False
        first = [(tensors | {STEP: np.zeros(1, np.int64)})[name] for name in stage.inputs]
        loop = session.loop(first, [stage.inputs.index(name) for name in carried])
        if loop:
            tensors.update(zip(stage.outputs, loop(first, count, tick), strict=False))
        return bool(loop)

    def _execute(
        self, feeds: Mapping[str, np.ndarray], tick: Tick, wanted: Sequence[str]
    ) -> dict[str, np.ndarray]:
        tensors = {name: self.upload(array) for name, array in feeds.items()}
        for stage in needed(self.stages, wanted):
            if not self._looped(stage, tensors, count := stage.iterations(feeds), tick):
                run_stage(self, stage, tensors, count, tick)
        return {name: self.download(tensors[name]) for name in wanted}

    def run(
        self, feeds: Mapping[str, np.ndarray], tick: Tick = lambda: None, wanted: Sequence[str] = ()
    ) -> dict[str, np.ndarray]:
        abandoned = threading.Event()

        def go_on() -> None:
            if abandoned.is_set():
                raise CancelledError
            tick()

        try:
            wanted = wanted or self.signature.result_tensors
            return self._thread.submit(self._execute, feeds, go_on, wanted).result()
        finally:  # as after Ctrl-C
            abandoned.set()
