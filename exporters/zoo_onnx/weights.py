"""The one data file that all of a bundle's graphs point into."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx_ir as ir

WEIGHTS = "model.onnx.data"

_INLINE_BYTES = 512  # shape inference must be able to read the small constants
_ALIGNMENT = 64
_BAND = 64


def _in_order(array: np.ndarray) -> np.ndarray:
    """Most weights come transposed. In narrow bands, copying them stays in the cache."""
    if array.flags.c_contiguous:
        return array
    ordered = np.empty(array.shape, array.dtype)
    for start in range(0, array.shape[-1], _BAND):
        ordered[..., start : start + _BAND] = array[..., start : start + _BAND]
    return ordered


class WeightFile:
    """Appends tensors to an open file. Equal bytes are stored once, whichever stage has them."""

    def __init__(self, folder: Path, file: BinaryIO) -> None:
        self.folder, self._file = folder, file
        self._offsets: dict[bytes, int] = {}

    def take(self, model: ir.Model) -> None:
        """Move a model's large initializers here, which frees their memory, and copy the rest."""
        for graph in model.graphs():
            for name, value in graph.initializers.items():
                tensor = value.const_value
                here = isinstance(tensor, ir.ExternalTensor) and tensor.base_dir == self.folder
                if tensor is not None and tensor.nbytes <= _INLINE_BYTES:  # it may be PyTorch's own
                    value.const_value = ir.Tensor(tensor.numpy().copy(), tensor.dtype, name=name)
                elif tensor is not None and not here:
                    value.const_value = ir.ExternalTensor(
                        WEIGHTS,
                        self._store(_in_order(tensor.numpy()).data),
                        tensor.nbytes,
                        tensor.dtype,
                        shape=ir.Shape(tensor.shape.numpy()),
                        name=name,
                        base_dir=self.folder,
                    )
        self._file.flush()

    def _store(self, data: memoryview) -> int:
        digest = hashlib.sha256(data).digest()
        if digest not in self._offsets:
            self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
            self._offsets[digest] = self._file.tell()
            self._file.write(data)
        return self._offsets[digest]


@contextmanager
def weight_file(folder: Path) -> Iterator[WeightFile]:
    with (folder / WEIGHTS).open("wb") as file:
        yield WeightFile(folder, file)
