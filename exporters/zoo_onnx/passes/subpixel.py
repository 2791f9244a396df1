"""Convolutions that enlarge a picture, as ordinary ones at the low resolution.

Each pixel of a 2 by 2 block gets its own output channels, and DepthToSpace puts them in place.
"""

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import Ops, array, operand, optional, read_only_by, setting, sizes
from zoo_onnx.passes.convolutions import doubled, is_plain, same_conv

_END = np.iinfo(np.int64).max


def _spread(
    op: Ops, x: ir.Value, kernel: np.ndarray, bias: ir.Value | None, crop: list[int]
) -> ir.Value:
    """A transposed convolution of stride 2, less `crop`: top, left, bottom, right.

    `kernel` is [C, O, k, k].
    """
    channels, outputs, side, _ = kernel.shape
    taps = (side + 1) // 2
    if side % 2:  # the added row and column go where they make the crop even
        ahead = [edge % 2 for edge in crop[:2]]
        kernel = np.pad(kernel, [(0, 0), (0, 0), *((n, 1 - n) for n in ahead)])
        crop = [edge + n for edge, n in zip(crop, [*ahead, *(1 - n for n in ahead)], strict=True)]
    phases = kernel.reshape(channels, outputs, taps, 2, taps, 2)[:, :, ::-1, :, ::-1]
    weight = phases.transpose(3, 5, 1, 0, 2, 4).reshape(4 * outputs, channels, taps, taps)
    skipped = [min(edge // 2, taps - 1) for edge in crop]  # whole blocks are never computed
    biases = [] if bias is None else [np.tile(array(bias), 4)]  # type: ignore[arg-type]
    blocks = op.Conv(x, weight, *biases, pads=[taps - 1 - n for n in skipped])
    y = op.DepthToSpace(blocks, blocksize=2)
    left = [edge - 2 * n for edge, n in zip(crop, skipped, strict=True)]
    return op.Slice(y, left[:2], [-n or _END for n in left[2:]], [2, 3]) if any(left) else y


def _cropped(value: ir.Value, crop: list[int]) -> tuple[ir.Value, list[int]]:
    """Follow the Slices that only trim the picture's edges, and add what they trim to `crop`."""
    while node := read_only_by(value, "Slice"):
        parts = [array(optional(node, index)) for index in range(1, 5)]
        if any(part is None or part.size != 1 for part in parts):
            break
        start, end, axis, step = (part.item() for part in parts if part is not None)
        if axis not in (2, 3) or step != 1 or not (side := sizes(value)[axis]):
            break
        start, end, _ = slice(start, end).indices(side)
        crop[axis - 2] += start
        crop[axis] += side - end
        value = node.outputs[0]
    return value, crop


def _are_constant(*values: ir.Value | None) -> bool:
    return all(value is None or array(value) is not None for value in values)


def transposed_convolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    if node.op_type != "ConvTranspose" or not is_plain(node) or not _are_constant(*node.inputs[1:]):
        return None
    kernel = array(node.inputs[1])
    pads, extra = setting(node, "pads", [0] * 4), setting(node, "output_padding", [0, 0])
    crop = [*pads[:2], pads[2] - extra[0], pads[3] - extra[1]]
    assert kernel is not None
    square = kernel.shape[2] == kernel.shape[3] > 1
    if setting(node, "strides") != [2, 2] or setting(node, "output_shape") or not square:
        return None
    result, crop = _cropped(node.outputs[0], crop)
    if min(crop) < 0:
        return None
    return result, _spread(op, operand(node, 0), kernel, optional(node, 2), crop)


def enlarged_convolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    """Repeating the pixels, then a 3 by 3 convolution: 4 products for each pixel instead of 9."""
    conv = same_conv(node)
    small = None if conv is None else doubled(conv.x)
    if conv is None or small is None or conv.kernel != 3 or not _are_constant(*node.inputs[1:]):
        return None
    # Of the four outputs that a pixel reaches along an axis, each sees it through these taps.
    reach = np.array([[0, 0, 1], [0, 1, 1], [1, 1, 0], [1, 0, 0]], np.float32)
    weight = array(conv.weight)
    assert weight is not None
    kernel = np.einsum("ia,ocab,jb->coij", reach, weight, reach, optimize=True)
    return conv.result, _spread(op, small, kernel, conv.bias, [1] * 4)
