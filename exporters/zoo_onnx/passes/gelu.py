"""GELU's tanh form and the bias before it, as ONNX Runtime's one FastGelu node."""

import math

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import MICROSOFT, Ops, array, biased, made_by, operand


def _without(value: ir.Value | None, op_type: str, number: float) -> ir.Value | None:
    """The first input of the node that made `value`, if its second is this number."""
    node = made_by(value, op_type) if value else None
    if node is None or (found := array(node.inputs[1])) is None or found.ndim:
        return None
    return operand(node, 0) if np.isclose(found, number, 1e-6, 0) else None


def fused_gelu(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    if node.op_type != "Mul" or (x := _without(node.inputs[0], "Mul", 0.5)) is None:
        return None
    curve = _without(node.inputs[1], "Add", 1)
    tanh = curve and made_by(curve, "Tanh")
    cubic = tanh and _without(tanh.inputs[0], "Mul", math.sqrt(2 / math.pi))
    total = cubic and made_by(cubic, "Add")
    if not total or total.inputs[0] is not x or x.dtype != ir.DataType.FLOAT:
        return None
    if _without(_without(total.inputs[1], "Mul", 0.044715), "Pow", 3) is not x:
        return None
    adding = biased(x)
    return node.outputs[0], op.FastGelu(*(adding.inputs if adding else [x]), domain=MICROSOFT)
