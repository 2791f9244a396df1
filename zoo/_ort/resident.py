"""Running a stage on tensors that stay on the GPU, and replaying it for a shape that repeats."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo._ort.memory import Form, Memory, Tensor, form_of
from zoo._ort.providers import Placement
from zoo._ort.sessions import Session, run_options
from zoo._signature.stages import Tick
from zoo._utils.errors import ZooError

_RECORDINGS = 8  # for each stage. Each keeps its buffers, so further shapes run unrecorded.

_numbers = itertools.count()


class _Recording:
    """A session bound to fixed buffers. Its first run is recorded, and later ones replay that."""

    def __init__(self, session: Session, inputs: list[Any], outputs: list[Any]) -> None:
        self._session, self.inputs, self.outputs = session, inputs, outputs
        number = next(_numbers)
        self._options = {wait: run_options(number, wait) for wait in (True, False)}
        self._binding = session.native.io_binding()
        for name, buffer in zip(session.inputs, inputs, strict=True):
            self._binding.bind_ortvalue_input(name, buffer)
        for name, buffer in zip(session.outputs, outputs, strict=True):
            self._binding.bind_ortvalue_output(name, buffer)

    def fill(self, memory: Memory, tensors: Sequence[Tensor]) -> None:
        with self._session.running():
            for buffer, tensor in zip(self.inputs, tensors, strict=True):
                memory.fill(buffer, tensor)
            self._binding.synchronize_inputs()

    def run(self, wait: bool = True) -> list[Any]:
        with self._session.running():
            self._session.native.run_with_iobinding(self._binding, self._options[wait])
        return self.outputs


class _Loop:
    """Two recordings, each of which writes what the other reads. So a step copies nothing."""

    def __init__(
        self, session: Session, memory: Memory, forms: Sequence[Form], carried: Sequence[int]
    ) -> None:
        even = list(map(memory.empty, forms))
        odd = [memory.empty(forms[i]) if i in carried else buffer for i, buffer in enumerate(even)]
        self._memory = memory
        self._turns = [
            _Recording(session, read, [written[index] for index in carried])
            for read, written in ((even, odd), (odd, even))
        ]

    def __call__(self, tensors: Sequence[Tensor], count: int, tick: Tick) -> list[Any]:
        """The steps are queued. Only the last is waited for."""
        self._turns[0].fill(self._memory, tensors)
        for step in range(count):
            results = self._turns[step % 2].run(wait=step == count - 1)
            tick()
        return results


def _on_host(infos: Sequence[Any]) -> list[bool]:
    return [info is not None and info.name == "Cpu" for info in infos]


class ResidentStage:
    """What a call returns is valid until the next call. One thread at a time may use it."""

    def __init__(self, path: Path, placement: Placement, memory: Memory) -> None:
        self._memory, self._unrecorded = memory, run_options()
        self._replays = placement.kind != "tensorrt"
        try:
            self._session = Session(path, placement, capture=self._replays)
        except ZooError:  # the runtime refuses to record a graph that branches or asks the host
            if not self._replays:
                raise
            self._session, self._replays = Session(path, placement), False
        native = self._session.native
        self.inputs, self.outputs = self._session.inputs, self._session.outputs
        self._host_outputs = _on_host(native.get_output_memory_infos())
        # A replay skips the host's nodes, so it would not see a value that only they read.
        self._replays &= not any(self._host_outputs + _on_host(native.get_input_memory_infos()))
        self._last: tuple[Sequence[Form], Sequence[Form]] = (), ()  # a run's inputs and outputs
        self.recordings: dict[object, _Recording] = {}
        self.loops: dict[object, _Loop | None] = {}

    def _run(self, tensors: Sequence[Tensor]) -> list[Any]:
        session, memory = self._session, self._memory
        binding = session.native.io_binding()
        for name, tensor in zip(session.inputs, tensors, strict=True):
            is_array = isinstance(tensor, np.ndarray)
            (binding.bind_cpu_input if is_array else binding.bind_ortvalue_input)(name, tensor)
        for name, on_host in zip(session.outputs, self._host_outputs, strict=True):
            binding.bind_output(name, **({} if on_host else memory.place))
        try:
            binding.synchronize_inputs()
            session.native.run_with_iobinding(binding, self._unrecorded)
        finally:  # a WebGPU tensor that outlives the session that made it crashes the process
            binding.clear_binding_inputs()
        return list(binding.get_outputs())

    def loop(self, tensors: Sequence[Tensor], carried: Sequence[int]) -> _Loop | None:
        """For a stage whose outputs are its own inputs at these places. None without a replay."""
        forms = tuple(map(form_of, tensors))
        if self._replays and forms not in self.loops and len(self.loops) < _RECORDINGS:
            with self._session.running():
                steady = list(map(form_of, self._run(tensors))) == [forms[i] for i in carried]
                made = _Loop(self._session, self._memory, forms, carried) if steady else None
            self.loops[forms] = made
        return self.loops.get(forms)

    def __call__(self, tensors: Sequence[Tensor]) -> list[Any]:
        """The second run in a row with the same shapes is recorded, and later ones replay it."""
        forms = tuple(map(form_of, tensors))
        with self._session.running():
            repeats = self._replays and forms == self._last[0]
            if repeats and forms not in self.recordings and len(self.recordings) < _RECORDINGS:
                inputs, outputs = (list(map(self._memory.empty, side)) for side in self._last)
                self.recordings[forms] = _Recording(self._session, inputs, outputs)
            if (recording := self.recordings.get(forms)) is None:
                results = self._run(tensors)
                self._last = forms, list(map(form_of, results))
                return results
        recording.fill(self._memory, tensors)
        return recording.run()
