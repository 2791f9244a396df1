"""A convolution to a few channels, such as RGB, as one product and a sum of shifted pictures.

The runtime's own kernels compute sixteen output channels, however few are wanted.
"""

import itertools

import onnx_ir as ir

from zoo_onnx.editing import TO_LAST, Ops, sizes, transposed
from zoo_onnx.passes.convolutions import sized_conv

_MOST = 4


def narrow_convolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    if (conv := sized_conv(node)) is None:
        return None
    outputs, channels, side, _ = sizes(conv.weight)[-4:]
    if outputs > min(_MOST, channels // 4):
        return None
    height, width = sizes(conv.x)[2:]
    taps = op.Transpose(op.Reshape(conv.weight, [-1, outputs * channels, side**2]), perm=[0, 2, 1])
    pixels = op.Reshape(transposed(op, conv.x, TO_LAST), [-1, height * width, channels])
    products = op.MatMul(
        op.Reshape(taps, [-1, side**2 * outputs, channels]), op.Transpose(pixels, perm=[0, 2, 1])
    )
    planes = op.Reshape(products, [-1, side**2 * outputs, height, width])
    planes = op.Pad(planes, [0, 0, side // 2, side // 2] * 2)
    terms = [
        op.Slice(
            planes,
            [tap * outputs, row, column],
            [(tap + 1) * outputs, row + height, column + width],
            [1, 2, 3],
        )
        for tap, (row, column) in enumerate(itertools.product(range(side), repeat=2))
    ]
    y = op.Sum(*terms)
    if conv.bias is not None:
        y = op.Add(y, op.Reshape(conv.bias, [-1, outputs, 1, 1]))
    return conv.result, y


def narrow_per_sample_convolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    """For any runtime: Winograd's algorithm is the only other way without a loop."""
    conv = sized_conv(node)
    return narrow_convolution(op, node) if conv and conv.per_sample else None
