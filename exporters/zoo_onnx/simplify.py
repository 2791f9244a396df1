"""onnxscript's optimiser, kept from changing what a graph computes."""

import onnx_ir as ir
from onnxscript import optimizer

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}
_HIDDEN = "Hidden"


def _is_nearly_idle(node: ir.Node) -> bool:
    """The optimiser takes 1e-8 for 0, and 0.99999 for 1. So it drops a guard against 0 / 0."""
    if node.op_type not in _NEUTRAL:
        return False
    constants = (
        ir.convenience.get_const_tensor(value) for value in node.inputs if value is not None
    )
    scalars = (
        tensor.numpy().item() for tensor in constants if tensor is not None and tensor.size == 1
    )
    return any(0 < abs(scalar - _NEUTRAL[node.op_type]) < 1e-4 for scalar in scalars)


def simplify(model: ir.Model) -> None:
    optimizer.inline(model)
    optimizer.fold_constants(model)
    hidden = list(filter(_is_nearly_idle, ir.traversal.RecursiveGraphIterator(model.graph)))
    for node in hidden:
        node.op_type = _HIDDEN + node.op_type
    optimizer.optimize_ir(model)
    for node in hidden:
        node.op_type = node.op_type.removeprefix(_HIDDEN)
