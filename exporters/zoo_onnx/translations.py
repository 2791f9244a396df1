"""PyTorch operators as standard ONNX, in the order that ONNX Runtime fuses into one kernel."""

import math
from collections.abc import Callable
from typing import Any

import torch
from onnxscript import opset18 as op


def _gelu(x: Any, approximate: str = "none") -> Any:
    def like(number: Any) -> Any:
        return op.CastLike(number, x)

    if approximate == "tanh":
        cubic = op.Add(x, op.Mul(op.Pow(x, like(3.0)), like(0.044715)))
        curve = op.Tanh(op.Mul(cubic, like(math.sqrt(2 / math.pi))))
    else:
        curve = op.Erf(op.Div(x, like(math.sqrt(2))))
    return op.Mul(op.Mul(x, like(0.5)), op.Add(curve, like(1.0)))


TRANSLATIONS: dict[Callable[..., Any], Callable[..., Any]] = {torch.ops.aten.gelu.default: _gelu}
