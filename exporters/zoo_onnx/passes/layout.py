"""Keeping the channels last, once a pass has put them there.

Such a picture is the input of a Transpose back to [N, C, H, W]. Each rule does a node's work
ahead of that Transpose, so it moves down the graph until it cancels with another.
"""

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import (
    TO_FIRST,
    TO_LAST,
    Ops,
    array,
    made_by,
    operand,
    optional,
    setting,
    sizes,
    transposed,
)
from zoo_onnx.passes.convolutions import doubled, same_conv
from zoo_onnx.passes.norms import GroupNorm, group_norm
from zoo_onnx.passes.transposes import merged_transposes

_POINTWISE = {"Add", "Sub", "Mul", "Div", "Relu", "LeakyRelu", "Sigmoid", "Tanh"}

_Found = tuple[ir.Value, ir.Value] | None


def _last(value: ir.Value | None) -> ir.Value | None:
    """[N, H, W, C], if `value` is only that transposed, and its size is known."""
    node = None if value is None else made_by(value, "Transpose")
    if value is None or node is None or setting(node, "perm") != list(TO_FIRST):
        return None
    return operand(node, 0) if sizes(value) and all(sizes(value)[1:]) else None


def _pointwise(op: Ops, node: ir.Node) -> ir.Value | None:
    inputs = [operand(node, index) for index in range(len(node.inputs))]
    if not any(map(_last, inputs)) or any(x.shape is None or len(x.shape) > 4 for x in inputs):
        return None

    def moved(x: ir.Value) -> ir.Value:
        rank = len(sizes(x))
        if not rank:
            return x
        return transposed(op, x if rank == 4 else op.Unsqueeze(x, range(4 - rank)), TO_LAST)

    return getattr(op, node.op_type)(*map(moved, inputs), **node.attributes)


def _channel_means(op: Ops, x: ir.Value, height: int, width: int) -> ir.Value:
    """[N, 1, 1, C]. As matrix products, because ReduceMean is ten times slower on these axes."""
    rows = op.Transpose(op.MatMul(np.full((1, width), 1 / width), x), perm=[0, 2, 1, 3])
    return op.MatMul(np.full((1, height), 1 / height), rows)


def _group_norm(op: Ops, norm: GroupNorm) -> _Found:
    if (x := _last(norm.picture)) is None:
        return None
    _, channels, height, width = sizes(norm.picture)
    size = channels // norm.groups

    def group_means(x: ir.Value) -> ir.Value:
        means = op.Reshape(_channel_means(op, x, height, width), [-1, channels // size, size])
        pooled = op.MatMul(means, np.full((size, size), 1 / size))
        return op.Reshape(pooled, [-1, 1, 1, channels])

    x = op.Sub(x, group_means(x))
    spread = op.Sqrt(op.Add(group_means(op.Mul(x, x)), norm.epsilon))
    y = op.Mul(x, op.Div(norm.gain, spread))
    return norm.result, op.Transpose(y, perm=TO_FIRST)


def _depth_to_space(op: Ops, node: ir.Node) -> ir.Value | None:
    """With the channels last, it moves whole rows and not single numbers."""
    shape, block = sizes(operand(node, 0)), setting(node, "blocksize")
    if not (shape and all(shape[1:])) or setting(node, "mode", "DCR") != "DCR":
        return None
    _, channels, height, width = shape
    x = op.Reshape(transposed(op, operand(node, 0), TO_LAST), [-1, width, block, channels // block])
    x = op.Transpose(x, perm=[0, 2, 1, 3])
    return op.Reshape(x, [-1, height * block, width * block, channels // block**2])


def _moved(op: Ops, node: ir.Node) -> ir.Value | None:
    """The node's output, with the channels last."""
    kind, x = node.op_type, _last(optional(node, 0))
    if kind in _POINTWISE:
        return _pointwise(op, node)
    if x is None:
        return None
    if kind == "DepthToSpace":
        return _depth_to_space(op, node)
    height, width = sizes(operand(node, 0))[2:]
    if doubled(node.outputs[0]):
        wide = op.Gather(x, np.arange(2 * width) // 2, axis=2)
        return op.Gather(wide, np.arange(2 * height) // 2, axis=1)
    if kind == "Slice" and (axes := array(optional(node, 3))) is not None:
        return op.Slice(x, *node.inputs[1:3], np.take(TO_FIRST, axes), *node.inputs[4:])
    if (conv := same_conv(node)) and conv.kernel == 1:
        y = op.MatMul(x, op.Transpose(op.Flatten(conv.weight), perm=[1, 0]))
        return y if conv.bias is None else op.Add(y, conv.bias)
    if kind == "Conv":  # the runtime reorders a convolution's output anyway, to either layout
        return op.Transpose(op.Conv(*node.inputs, **node.attributes), perm=TO_LAST)
    return None


def channels_last(op: Ops, node: ir.Node) -> _Found:
    if node.domain:
        return None
    if norm := group_norm(node):
        return _group_norm(op, norm)
    if node.op_type == "Transpose":
        return merged_transposes(op, node)
    if (y := _moved(op, node)) is not None:
        return node.outputs[0], op.Transpose(y, perm=TO_FIRST)
    if (x := _last(optional(node, 0))) is None:
        return None
    axes = array(optional(node, 1)) if node.op_type == "ReduceMean" else None
    if axes is None or sorted(axes % 4) != [2, 3]:
        return None
    _, channels, height, width = sizes(operand(node, 0))
    kept = [1, 1] if setting(node, "keepdims", 1) else []
    return node.outputs[0], op.Reshape(_channel_means(op, x, height, width), [-1, channels, *kept])


def in_rows(op: Ops, node: ir.Node) -> _Found:
    """For the CPU provider: a few channels' values broadcast at half the speed of a row of them."""
    shape = sizes(node.outputs[0])
    if node.op_type not in ("Add", "Sub", "Mul", "Div") or len(shape) != 4:
        return None
    width, channels = shape[2:]
    short = [sizes(operand(node, index))[-3:] == [1, 1, channels] for index in (0, 1)]
    if not (any(short) and channels < 128 and channels * width >= 4096):
        return None
    inputs = (
        op.Expand(x, [width, 1]) if is_short else x
        for x, is_short in zip(node.inputs, short, strict=True)
    )
    return node.outputs[0], getattr(op, node.op_type)(*inputs)
