"""Tensors on a GPU, and the way to and from them."""

from typing import Any

import numpy as np
from onnxruntime import OrtDeviceMemoryType, OrtValue, copy_tensors

from zoo._ort.providers import Placement, webgpu_device

Tensor = Any  # an array on the host, or an OrtValue


Form = tuple[tuple[int, ...], Any]  # a shape, and a NumPy type


def form_of(tensor: Tensor) -> Form:
    if isinstance(tensor, np.ndarray):
        return tensor.shape, tensor.dtype.type
    name = tensor.data_type().removeprefix("tensor(").removesuffix(")")
    return tuple(tensor.shape()), np.dtype("float32" if name == "float" else name).type


class Memory:
    """A GPU's buffers. They are outside every session's arena, which a replay writes all over."""

    def __init__(self, placement: Placement) -> None:
        self._webgpu = placement.kind == "webgpu"
        kind = "webgpu" if self._webgpu else "cuda"
        self.place: dict[str, Any] = {"device_type": kind, "device_id": placement.index}

    def empty(self, form: Form) -> Any:
        where = self.place
        if self._webgpu:
            where = {"memory_info": webgpu_device().memory_info(OrtDeviceMemoryType.DEFAULT)}
        return OrtValue.ortvalue_from_shape_and_type(*form, **where)

    def fill(self, buffer: Any, tensor: Tensor) -> Any:
        if isinstance(tensor, np.ndarray):
            tensor = OrtValue.ortvalue_from_numpy(np.asarray(tensor, order="C"))
        if self._webgpu:
            copy_tensors([tensor], [buffer])
        else:
            buffer.update_inplace(tensor)
        return buffer

    def upload(self, array: np.ndarray) -> Tensor:
        """A single number goes with each run that needs it, and may be wanted on the host."""
        return array if array.size == 1 else self.fill(self.empty(form_of(array)), array)

    def download(self, tensor: Tensor) -> np.ndarray:
        if isinstance(tensor, np.ndarray):
            return tensor
        if self._webgpu and tensor.device_name() != "cpu":
            blank = np.empty(*form_of(tensor))
            tensor = self.fill(OrtValue.ortvalue_from_numpy(blank), tensor)
        return np.array(tensor.numpy())
