"""Convolutions by Winograd's algorithm: a Gather and three matrix products, channels last.

It takes a quarter of the multiplications of a 3 by 3 kernel, and a sixth of a 5 by 5 one's. Its
kernels are a plain operand, so each sample can have its own, with no loop over the batch.
"""

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import TO_FIRST, TO_LAST, Ops, read_only_by, setting, sizes, transposed
from zoo_onnx.passes.convolutions import SameConv, doubled, sized_conv
from zoo_onnx.passes.toom_cook import filtering, windows

_STRIP = 64  # tiles that one thread takes through all the steps, while they are in its cache
_TOGETHER = 4  # strips at a time
_FEWEST_TILES = 64  # below that, reading the enlarged kernels takes longer than it saves
_NARROWEST = 48  # channels, in or out; below that, the transforms do


def _largest_divisor(number: int, limit: int) -> int:
    return max((n for n in range(1, limit + 1) if number % n == 0), default=1)


class _Tiling:
    """One convolution in tiles of this side. With `shuffle`, a DepthToSpace follows it."""

    def __init__(self, conv: SameConv, tile: int, shuffle: int = 1) -> None:
        self.conv, self.tile, self.shuffle = conv, tile, shuffle
        small = doubled(conv.x)
        self.x, repeat = (conv.x, 1) if small is None else (small, 2)
        self.filtering = filtering(tile, conv.kernel, repeat)
        self.stride, self.points = tile // repeat, len(self.filtering.kernel)
        self.outputs, self.channels = sizes(conv.weight)[-4:-2]
        self.height, self.width = sizes(conv.x)[2:]
        self.rows, self.columns = -(-self.height // tile), -(-self.width // tile)
        self.padded_width = self._span(self.columns)

    def _span(self, tiles: int) -> int:
        return (tiles - 1) * self.stride + self.filtering.window

    def kernels(self, op: Ops) -> ir.Value:
        """[1, points, C, O], or per sample [N, points, O, C].

        They are several times the size of the weights, so the runtime computes them as it loads.
        """
        spread, taps = self.filtering.kernel, self.conv.kernel**2
        flat = op.Reshape(self.conv.weight, [-1, self.outputs * self.channels, taps])
        product = op.MatMul(spread, op.Transpose(flat, perm=[0, 2, 1]))
        kernels = op.Reshape(product, [-1, self.points, self.outputs, self.channels])
        return kernels if self.conv.per_sample else op.Transpose(kernels, perm=[0, 1, 3, 2])

    def padded(self, op: Ops, x: ir.Value) -> ir.Value:
        """[N, H, W, C] with its margin of zeros, as [N, pixels, C]."""
        margin, spans = self.filtering.margin, (self._span(self.rows), self.padded_width)
        after = [span - margin - side for span, side in zip(spans, sizes(self.x)[2:], strict=True)]
        wide = op.Pad(x, [0, margin, margin, 0, 0, *after, 0])
        return op.Reshape(wide, [-1, spans[0] * spans[1], self.channels])

    def windows(self, rows: int) -> np.ndarray:
        return windows(self._span(rows), self.padded_width, self.filtering.window, self.stride)

    def strip(
        self, op: Ops, seen: ir.Value, rows: int, kernels: ir.Value, bias: ir.Value | None
    ) -> ir.Value:
        """The windows of `rows` rows of tiles to their outputs: [N, pixels, O], row by row."""
        tiles, tile, shuffle = rows * self.columns, self.tile, self.shuffle
        x = op.Reshape(seen, [-1, self.filtering.window**2, tiles * self.channels])
        x = op.MatMul(self.filtering.inputs, x)
        x = op.Reshape(x, [-1, self.points, tiles, self.channels])
        if self.conv.per_sample:  # here, so that the runtime fuses it with the product
            kernels = op.Transpose(kernels, perm=[0, 1, 3, 2])
        x = op.MatMul(x, kernels)
        x = op.Reshape(x, [-1, self.points, tiles * self.outputs])
        x = op.MatMul(self.filtering.outputs, x)
        if bias is not None:  # as a long row, which broadcasts faster
            x = op.Add(x, op.Tile(op.Reshape(bias, [-1, 1, self.outputs]), [1, 1, tiles]))
        computed = np.arange(tile * tile * tiles * shuffle**2, dtype=np.int32)
        places = computed.reshape(tile, tile, rows, self.columns, shuffle, shuffle)
        order = places.transpose(2, 0, 4, 3, 1, 5).reshape(rows * tile * shuffle, -1)
        x = op.Reshape(x, [-1, order.size, self.outputs // shuffle**2])
        return op.Gather(x, order[: self.height * shuffle, : self.width * shuffle].ravel(), axis=1)

    def at_once(self, op: Ops, x: ir.Value, kernels: ir.Value, bias: ir.Value | None) -> ir.Value:
        seen = op.Gather(self.padded(op, x), self.windows(self.rows), axis=1)
        return self.strip(op, seen, self.rows, kernels, bias)

    def in_strips(self, op: Ops, x: ir.Value, kernels: ir.Value, bias: ir.Value | None) -> ir.Value:
        rows = _largest_divisor(self.rows, max(_STRIP, self.channels // 2) // self.columns)
        together = _largest_divisor(self.rows // rows, _TOGETHER)
        starts = np.arange(0, self.rows, rows, dtype=np.int32) * self.stride * self.padded_width

        def item(op: Ops, x: ir.Value, *per_sample: ir.Value) -> ir.Value:
            pixels = op.Squeeze(self.padded(op, op.Unsqueeze(x, [0])), [0])
            weights = kernels, bias
            if per_sample:
                item_kernels, item_bias = per_sample
                weights = op.Unsqueeze(item_kernels, [0]), item_bias

            def strips(op: Ops, start: ir.Value) -> ir.Value:
                seen = op.Gather(pixels, op.Add(self.windows(rows), start))
                return self.strip(op, seen, rows, *weights)

            groups = starts.reshape(-1, together, 1, 1)
            if len(groups) == 1:
                return strips(op, op.constant(groups[0]))
            return op.scan(strips, op.constant(groups))

        return op.scan(item, x, *([kernels, bias] if bias and self.conv.per_sample else []))

    def build(self, op: Ops, in_strips: bool) -> ir.Value:
        compute = self.in_strips if in_strips else self.at_once
        y = compute(op, transposed(op, self.x, TO_LAST), self.kernels(op), self.conv.bias)
        sides = [self.height * self.shuffle, self.width * self.shuffle]
        y = op.Reshape(y, [-1, *sides, self.outputs // self.shuffle**2])
        return op.Transpose(y, perm=TO_FIRST)


def suits_winograd(node: ir.Node) -> bool:
    """Whether tiles of 4 beat the CPU provider's own convolution, and soon repay their making."""
    if (conv := sized_conv(node)) is None:
        return False
    height, width = sizes(conv.x)[2:]
    channels = min(sizes(conv.weight)[-4:-2])
    # Repeated pixels save more, and the runtime has no fast kernel for weights that vary.
    least = _NARROWEST // 2 if conv.per_sample or doubled(conv.x) else _NARROWEST
    tiles = 0 if height % 4 or width % 4 else height * width // 16
    return channels >= least and tiles >= max(_FEWEST_TILES, channels // 4)


def large_convolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    if not suits_winograd(node) or (conv := sized_conv(node)) is None:
        return None
    result, shuffle = conv.result, 1
    after = read_only_by(result, "DepthToSpace")
    if after and setting(after, "mode", "DCR") == "DCR":
        result, shuffle = after.outputs[0], setting(after, "blocksize")
    return result, _Tiling(conv, 4, shuffle).build(op, in_strips=True)


def per_sample_convolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    """Tiles of 2, which are exact enough for float16, in place of a loop that a GPU cannot run."""
    conv = sized_conv(node)
    if conv is None or not conv.per_sample:
        return None
    return conv.result, _Tiling(conv, 2).build(op, in_strips=False)
