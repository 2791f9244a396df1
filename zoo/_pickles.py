"""Pickles read as data. Nothing that one names is imported or run."""

import pickle
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

from zoo._errors import ZooError, summary

_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "Float": torch.float32,
    "Double": torch.float64,
    "Half": torch.float16,
    "BFloat16": torch.bfloat16,
    "Long": torch.int64,
    "Int": torch.int32,
    "Byte": torch.uint8,
    "Bool": torch.bool,
}


class _Reader(pickle.Unpickler):
    """`known` has a stand-in for each name that the pickle may use."""

    def __init__(self, file: IO[bytes], known: Mapping[str, Any]) -> None:
        super().__init__(file, encoding="latin1")  # for Python 2's strings
        self.known = known

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in self.known:
            raise pickle.UnpicklingError(f"it names GLOBAL {module}.{name}")
        return self.known[f"{module}.{name}"]


def read_plain_pickle(path: Path) -> Any:
    """Lists, dicts, text and numbers."""
    with path.open("rb") as file:
        try:
            return _Reader(file, {}).load()
        except Exception as error:  # pickle raises nearly anything on a damaged file
            raise ZooError(f"{path} is not a pickle of plain data: {summary(error)}") from error


class _TensorReader(_Reader):
    """Its tensors are views of `storages`, which are empty until the bytes that follow are read."""

    def __init__(self, file: IO[bytes], room: int) -> None:
        def view(storage: Tensor, offset: int, size: Any, stride: Any, *rest: Any) -> Tensor:
            return Tensor.as_strided(storage, size, stride, offset)

        known = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor": view,
            "torch._utils._rebuild_tensor_v2": view,
            "torch._utils._rebuild_parameter": lambda tensor, *rest: tensor,
        }
        super().__init__(file, known | {f"torch.{n}Storage": t for n, t in _STORAGES.items()})
        self.room = room
        self.storages: dict[str, Tensor] = {}

    def persistent_load(self, pid: Any) -> Tensor:
        _, dtype, key, _, count, part = pid
        if key not in self.storages:
            self.room -= count * dtype.itemsize
            if self.room < 0:
                raise EOFError("it is cut short")
            self.storages[key] = torch.empty(count, dtype=dtype)
        return self.storages[key][part[1] : part[1] + part[2]] if part else self.storages[key]


def read_old_checkpoint(path: Path) -> Any:
    """PyTorch's format before 1.6, which its newer releases read only by trusting the file."""
    with path.open("rb") as file:
        if _Reader(file, {}).load() != _MAGIC:
            raise pickle.UnpicklingError
        _version, _system = (_Reader(file, {}).load() for _ in range(2))
        reader = _TensorReader(file, path.stat().st_size)
        content = reader.load()
        for key in _Reader(file, {}).load():
            raw = reader.storages.pop(key).view(torch.uint8).numpy()
            file.read(8)  # its count of values, again
            if file.readinto(raw.data) < len(raw):
                raise EOFError("it is cut short")
        if reader.storages:
            raise EOFError("a tensor has no data")
    return content
