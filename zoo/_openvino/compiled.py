"""One stage in OpenVINO, which is at its best when compiled for fixed shapes."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from zoo._openvino.engine import core
from zoo._openvino.shelf import Shelf
from zoo._utils.errors import ZooError

_MOST_SHAPES = 8
_ROOM = 2**30  # bytes of weights in a stage's compiled forms, each of which has its own copy
_SHELVED = 2**27  # bytes of weights, up to which reading a compiled form beats compiling it
_REPEATS = 3  # runs, after which a later shape has earned its own form

_Shapes = tuple[tuple[int, ...], ...] | None  # None: any


@dataclass(frozen=True)
class Settings:
    threads: int
    bf16: bool = False
    lanes: int = 1  # how many batches share those threads

    def properties(self) -> dict[str, Any]:
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if self.bf16 else "f32",
            "INFERENCE_NUM_THREADS": self.threads,
            "NUM_STREAMS": self.lanes,
            "ENABLE_CPU_PINNING": False,  # several processes may share the machine
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        }


@contextmanager
def _failures(path: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # whose first lines are places in OpenVINO's source
        cause = str(error).strip().rpartition("\n")[2]
        raise ZooError(f"OpenVINO failed in {path.name}: {cause}") from error


class _Form:
    """A compiled graph, with a request for each thread that runs it at one time."""

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled
        self._idle: list[Any] = []

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
        results = list(request.infer(list(arrays), share_inputs=True).values())
        self._idle.append(request)
        return results


class CompiledStage:
    """The first shapes, and later ones that recur, get their own form. The rest share one."""

    def __init__(self, path: Path, shelf: Shelf) -> None:
        self._path, self._shelf, self._lock = path, shelf, threading.Lock()
        with _failures(path):
            self._graph = core().read_model(path)
        self.inputs = [port.node.friendly_name for port in self._graph.inputs]
        self.outputs = self._graph.outputs
        constants = (op for op in self._graph.get_ops() if op.get_type_name() == "Constant")
        self._bytes = sum(constant.get_byte_size() for constant in constants)
        self._seen: Counter[_Shapes] = Counter()
        self.forms: dict[tuple[_Shapes, Settings], _Form] = {}

    def _compile(self, shapes: _Shapes, settings: Settings) -> Any:
        key, small = (self._path.name, shapes, settings), self._bytes <= _SHELVED
        if small and (stored := self._shelf.get(key)):
            return core().import_model(stored, "CPU", settings.properties())
        graph = self._graph.clone()
        if shapes:
            graph.reshape({index: list(shape) for index, shape in enumerate(shapes)})
        compiled = core().compile_model(graph, "CPU", settings.properties())
        if small:
            self._shelf.put(key, compiled.export_model().getvalue())
        return compiled

    def _form(self, shapes: _Shapes, settings: Settings) -> _Form:
        with self._lock:
            if len(self.forms) >= min(_MOST_SHAPES, _ROOM // (self._bytes + 1) + 1):
                shapes = shapes if (shapes, settings) in self.forms else None
            elif self.forms:  # the first shapes need not recur
                self._seen[shapes] += 1
                shapes = shapes if self._seen[shapes] >= _REPEATS else None
            if (shapes, settings) not in self.forms:
                self.forms[shapes, settings] = _Form(self._compile(shapes, settings))
            return self.forms[shapes, settings]

    def __call__(self, arrays: Sequence[np.ndarray], settings: Settings) -> list[np.ndarray]:
        shapes = tuple(array.shape for array in arrays)
        with _failures(self._path):
            form = self.forms.get((shapes, settings)) or self._form(shapes, settings)
            return form(arrays)
