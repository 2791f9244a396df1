"""Group norms and convolutions with the channels last, which ONNX Runtime has only for CUDA.

Each has an exact expansion into standard operators. Export checks that, and other devices run it.
"""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from zoo_onnx.editing import (
    MICROSOFT,
    TO_FIRST,
    TO_LAST,
    Ops,
    array,
    operand,
    optional,
    read_only_by,
    replace,
    setting,
    sizes,
    transposed,
)
from zoo_onnx.passes.convolutions import is_plain
from zoo_onnx.passes.norms import group_norm

_WIDEST_GROUP = 128  # channels. The kernel also takes them only in pairs.

_Found = tuple[ir.Value, ir.Value] | None


def _in_place_of(op: Ops, result: ir.Value, last: ir.Value) -> _Found:
    """ONNX infers nothing of these operators, so the type and the shape are stated."""
    assert result.shape
    last.dtype, last.shape = ir.DataType.FLOAT, ir.Shape([result.shape[axis] for axis in TO_LAST])
    return result, op.Transpose(last, perm=TO_FIRST)


def _silu_of(x: ir.Value) -> ir.Value | None:
    """x times its sigmoid, if nothing else reads x."""
    readers = {node.op_type: node for node in x.consumers()}
    if len(x.uses()) != 2 or set(readers) != {"Sigmoid", "Mul"} or x.is_graph_output():
        return None
    return (
        readers["Mul"].outputs[0]
        if list(readers["Sigmoid"].successors()) == [readers["Mul"]]
        else None
    )


def fused_group_norm(op: Ops, node: ir.Node) -> _Found:
    """With any SiLU after it."""
    norm = group_norm(node)
    shifting = read_only_by(norm.result, "Add") if norm else None
    if norm is None or shifting is None or (shift := array(shifting.inputs[1])) is None:
        return None
    if shift.shape[-3:] != (len(norm.gain), 1, 1):
        return None
    width = len(norm.gain) // norm.groups
    if width % 2 or width > _WIDEST_GROUP or norm.picture.dtype != ir.DataType.FLOAT:
        return None
    activated = _silu_of(shifting.outputs[0])
    fused = op.GroupNorm(
        transposed(op, norm.picture, TO_LAST),
        norm.gain,
        shift.ravel(),
        domain=MICROSOFT,
        groups=norm.groups,
        epsilon=norm.epsilon,
        activation=int(activated is not None),
    )
    return _in_place_of(op, activated or shifting.outputs[0], fused)


def channels_last_convolution(op: Ops, node: ir.Node) -> _Found:
    if node.op_type != "Conv" or not is_plain(node) or not sizes(node.outputs[0]):
        return None
    if (kernel := array(node.inputs[1])) is None:
        return None
    x, weight = transposed(op, operand(node, 0), TO_LAST), kernel.transpose(TO_LAST).copy()
    made = op.NhwcConv(x, weight, *node.inputs[2:], domain=MICROSOFT, **node.attributes)
    return _in_place_of(op, node.outputs[0], made)


def _expanded_group_norm(op: Ops, node: ir.Node) -> ir.Value:
    """It adds up in float32, as the kernel does."""
    x, gain, shift = (operand(node, index) for index in range(3))
    groups = setting(node, "groups")
    picture = op.Transpose(op.Cast(x, to=ir.DataType.FLOAT), perm=TO_FIRST)
    rows, ones = op.Reshape(picture, [0, groups, -1]), np.ones(groups, np.float32)
    normal = op.InstanceNormalization(rows, ones, 0 * ones, epsilon=setting(node, "epsilon"))
    y = op.Transpose(op.Reshape(normal, op.Shape(picture)), perm=TO_LAST)
    y = op.Add(op.Mul(y, gain), shift)
    y = op.Mul(y, op.Sigmoid(y)) if setting(node, "activation") else y
    return op.Cast(y, to=node.outputs[0].dtype)


def _expanded_convolution(op: Ops, node: ir.Node) -> ir.Value:
    x, weight = (op.Transpose(value, perm=TO_FIRST) for value in node.inputs[:2])
    return op.Transpose(op.Conv(x, weight, *node.inputs[2:], **node.attributes), perm=TO_LAST)


def _expanded_layer_norm(op: Ops, node: ir.Node) -> ir.Value:
    x, scale, shift = (operand(node, index) for index in range(3))
    assert x.dtype
    plain = op.LayerNormalization(x, np.ones(sizes(scale)[-1], x.dtype.numpy()), **node.attributes)
    return op.Add(op.Mul(plain, scale), shift)


_EXPANSIONS = {
    "GroupNorm": _expanded_group_norm,
    "NhwcConv": _expanded_convolution,
    "LayerNormalization": _expanded_layer_norm,
}


def expansion(model: ir.Model, for_any_device: bool = False) -> ir.Model | None:
    """A copy that a CPU can run. None if the model itself will do.

    WebGPU also lacks a layer norm with each item's own scale.
    """

    def is_lacking(node: ir.Node) -> bool:
        if node.op_type == "LayerNormalization":
            return for_any_device and len(sizes(operand(node, 1))) == 3 and bool(optional(node, 2))
        return node.domain == MICROSOFT and node.op_type in _EXPANSIONS

    if not any(map(is_lacking, model.graph.all_nodes())):
        return None
    copy = model.clone()
    for node in list(filter(is_lacking, copy.graph.all_nodes())):
        assert isinstance(node.graph, ir.Graph)
        old, new = node.outputs[0], _EXPANSIONS[node.op_type](Ops(node.graph, node), node)
        replace(old, new)
        old.name, new.name = None, old.name
    RemoveUnusedNodesPass()(copy)
    return copy
