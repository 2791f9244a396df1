"""Recognising the two-dimensional convolutions that the passes rewrite."""

from dataclasses import dataclass

import onnx_ir as ir

from zoo_onnx.editing import array, made_by, operand, optional, setting, sizes
from zoo_onnx.translations import PER_SAMPLE_CONV


def is_plain(node: ir.Node) -> bool:
    """Whether a Conv or a ConvTranspose is float32 on pictures, dense, and padded as it states."""
    return (
        len(sizes(operand(node, 1))) == 4
        and operand(node, 1).dtype == ir.DataType.FLOAT
        and setting(node, "group", 1) == 1
        and setting(node, "dilations", [1, 1]) == [1, 1]
        and setting(node, "auto_pad", "NOTSET") == "NOTSET"
    )


def doubled(value: ir.Value) -> ir.Value | None:
    """The picture [N, C, H, W] that `value` is, with each pixel repeated 2 by 2."""
    node = made_by(value, "Resize")
    scales = None if node is None else array(optional(node, 2))
    if node is None or scales is None or scales.tolist() != [1, 1, 2, 2]:
        return None
    names = "mode", "coordinate_transformation_mode", "nearest_mode"
    repeats = [setting(node, name) for name in names] == ["nearest", "asymmetric", "floor"]
    return operand(node, 0) if repeats else None


@dataclass(frozen=True)
class SameConv:
    """A convolution of stride 1 with an odd square kernel, padded to keep the picture's size."""

    x: ir.Value
    weight: ir.Value  # [O, C, k, k]; per sample, [N, O, C, k, k]
    bias: ir.Value | None  # [O]; per sample, [N, O]
    result: ir.Value

    @property
    def per_sample(self) -> bool:
        return len(sizes(self.weight)) == 5

    @property
    def kernel(self) -> int:
        return sizes(self.weight)[-1]


def same_conv(node: ir.Node) -> SameConv | None:
    if node.op_type == "Scan" and setting(node, "body").name == PER_SAMPLE_CONV:
        lifted, (dropped,) = made_by(operand(node, 0), "Unsqueeze"), node.successors()
        assert lifted
        x, result = operand(lifted, 0), dropped.outputs[0]
    elif node.op_type == "Conv" and is_plain(node) and setting(node, "strides", [1, 1]) == [1, 1]:
        x, result = operand(node, 0), node.outputs[0]
    else:
        return None
    conv = SameConv(x, operand(node, 1), optional(node, 2), result)
    padded = conv.per_sample or setting(node, "pads", [0] * 4) == [conv.kernel // 2] * 4
    return conv if padded and conv.kernel % 2 and sizes(conv.weight)[-2] == conv.kernel else None


def sized_conv(node: ir.Node) -> SameConv | None:
    """One of 3 by 3 or 5 by 5, with no axis that varies but the batch."""
    conv = same_conv(node)
    known = conv and len(sizes(conv.x)) == 4 and all(sizes(conv.x)[1:] + sizes(conv.weight)[-4:])
    return conv if conv and known and conv.kernel in (3, 5) else None
