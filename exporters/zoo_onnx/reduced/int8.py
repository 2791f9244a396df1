"""Layers in 8-bit integers.

Activations are scaled as the graph runs: by each row for a product, by each sample for a
convolution. So none is clipped on the way in, and no sample depends on its batch.
"""

from collections.abc import Collection
from typing import cast

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import (
    MICROSOFT,
    TO_FIRST,
    TO_LAST,
    Ops,
    apply,
    array,
    made_by,
    matrix,
    operand,
    optional,
    sizes,
    transposed,
)
from zoo_onnx.passes.convolutions import is_plain
from zoo_onnx.passes.subpixel import enlarged_convolution
from zoo_onnx.reduced.layers import Probe, Seen

_HEADROOM = 1.3  # of a convolution's output range, over the largest that was seen
_LEAST = 1e-20  # scale, so that a row of zeros divides
_SAMPLE, _ROW = (1, 2, 3), (-1,)
_UNEVEN = 3  # an input's largest channel over its typical one, from which balancing them pays


def is_eligible(node: ir.Node) -> bool:
    """Narrow layers gain nothing. Inputs come in fours, which is how the kernels pair them."""
    if node.op_type == "Conv" and is_plain(node) and (weights := array(node.inputs[1])) is not None:
        outputs, inputs = weights.shape[:2]
        return min(inputs, outputs) >= 16 and not inputs % 4
    if (weights := matrix(node)) is None or len(sizes(operand(node, 0))) < 2:
        return False
    return min(weights.shape) >= 64 and not len(weights) % 4


def _channels(x: ir.Value) -> Probe:
    return x.name, tuple(range(len(sizes(x)) - 1))


def probes(model: ir.Model) -> list[Probe]:
    found: list[Probe] = []
    for node in filter(is_eligible, model.graph):
        x = operand(node, 0)
        if node.op_type == "Conv":
            found += [(x.name, _SAMPLE), (node.outputs[0].name, _SAMPLE)]
        else:
            found.append((x.name, _ROW))
    return found + channel_probes(model)


def channel_probes(model: ir.Model) -> list[Probe]:
    """Those of `probes` that end in the graph as a number for each channel, not for a layer."""
    products = (node for node in filter(is_eligible, model.graph) if node.op_type != "Conv")
    return [_channels(operand(node, 0)) for node in products]


def rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights [inputs, outputs] as int8, and each output's scale.

    A CPU without VNNI adds two neighbouring inputs' products in 16 bits, with saturation. No two
    neighbours here add up to more than 128, so 255 times that always fits.
    """
    sums = weights[0::2] + weights[1::2]
    peaks = [np.maximum(part.max(axis=0), -part.min(axis=0)) for part in (weights, sums)]
    scales = np.maximum(np.maximum(*peaks) / 127, _LEAST).astype(np.float32)
    return np.rint(weights / scales).astype(np.int8, order="C"), scales


def _zero_point(x: ir.Value, seen: tuple[np.ndarray, np.ndarray]) -> int:
    """The byte that stands for 0: where a typical row has it, between its two ends."""
    if made_by(x, "Relu"):
        return 0
    below, above = np.maximum(-seen[0], 0), np.maximum(seen[1], 0)
    return int(np.clip(np.ceil(255 * np.median(below / (below + above + _LEAST))), 1, 254))


def _scales(op: Ops, x: ir.Value, zero: int, axes: tuple[int, ...], keepdims: int) -> ir.Value:
    """For each row, the least step that holds both of its ends."""
    steps = [op.Mul(op.ReduceMax(x, axes, keepdims=keepdims), 1 / (255 - zero))]
    if zero:
        steps.append(op.Mul(op.ReduceMin(x, axes, keepdims=keepdims), -1 / zero))
    return op.Max(*steps, _LEAST)


def _balance(x: ir.Value, seen: Seen) -> np.ndarray | None:
    """Factors that hand half of the unevenness of a product's input channels to its weights."""
    low, high = seen[_channels(x)]
    peaks = np.maximum(-low, high).max(axis=0)
    uneven = peaks.max() > _UNEVEN * np.median(peaks) > 0
    return np.sqrt(np.maximum(peaks / np.median(peaks), 1)) if uneven else None


def _product(op: Ops, node: ir.Node, zero: int, balance: np.ndarray | None) -> ir.Value:
    x, floats = operand(node, 0), matrix(node)
    assert floats is not None
    if balance is not None:
        x, floats = op.Mul(x, 1 / balance), floats * balance[:, None]
    scales = _scales(op, x, zero, _ROW, keepdims=1)
    small = op.QuantizeLinear(op.Mul(x, op.Reciprocal(scales)), 1.0, np.uint8(zero))
    weights, steps = rounded(floats)
    y = op.MatMulIntegerToFloat(small, weights, 1.0, steps, np.uint8(zero), domain=MICROSOFT)
    y.type, y.shape = node.outputs[0].type, node.outputs[0].shape
    y = op.Mul(y, scales)
    return y if (bias := optional(node, 2)) is None else op.Add(y, bias)


def _convolution(op: Ops, node: ir.Node, zero: int, reach: float) -> ir.Value:
    """The kernel gives bytes too. `reach` is its largest output, in steps of its input."""
    kernel = array(node.inputs[1])
    assert kernel is not None
    by_tap = kernel.transpose(2, 3, 1, 0)  # the kernels pair neighbouring channels
    weights, steps = rounded(by_tap.reshape(-1, len(kernel)))
    weights = weights.reshape(by_tap.shape).transpose(3, 2, 0, 1)
    x = transposed(op, operand(node, 0), TO_LAST)
    scales = _scales(op, x, zero, _SAMPLE, keepdims=0)

    def each(byte: int) -> ir.Value:
        return op.Expand(np.uint8(byte), op.Shape(scales))

    step = _HEADROOM * reach / 127
    y = op.QLinearConv(
        *(op.QuantizeLinear(x, scales, each(zero), axis=0), 1.0, np.uint8(zero)),
        *(np.ascontiguousarray(weights), steps, np.zeros(len(steps), np.int8)),
        *(step, np.uint8(128)),
        domain=MICROSOFT,
        channels_last=1,
        **node.attributes,
    )
    y = op.DequantizeLinear(y, op.Mul(scales, step), each(128), axis=0)
    shape = node.outputs[0].shape
    y.type, y.shape = node.outputs[0].type, shape and ir.Shape([shape[axis] for axis in TO_LAST])
    y = op.Transpose(y, perm=TO_FIRST)
    bias = optional(node, 2)
    return y if bias is None else op.Add(y, op.Unsqueeze(bias, [1, 2]))


def _range(node: ir.Node, seen: Seen) -> tuple[int, float]:
    """A convolution's `zero` and `reach`."""
    (low, high), ends = (seen[x.name, _SAMPLE] for x in (operand(node, 0), node.outputs[0]))
    zero = _zero_point(operand(node, 0), (low, high))
    steps = np.maximum(np.maximum(high / (255 - zero), -low / max(zero, 1)), _LEAST)
    bias = array(optional(node, 2))
    peaks = np.maximum(-ends[0], ends[1]) + (0 if bias is None else np.abs(bias).max())
    return zero, max(float((peaks / steps).max()), _LEAST)


def lower(model: ir.Model, chosen: Collection[str], seen: Seen, trial: bool) -> None:
    inputs = {node: operand(node, 0) for node in model.graph if node.name in chosen}
    convolutions = {node: _range(node, seen) for node in inputs if node.op_type == "Conv"}
    products = {
        node: (_zero_point(x, seen[x.name, _ROW]), _balance(x, seen))
        for node, x in inputs.items()
        if node not in convolutions
    }

    def at_low_resolution(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
        found = enlarged_convolution(op, node) if node in convolutions else None
        if found:
            value = found[1]
            while not (conv := made_by(value, "Conv")):
                value = operand(cast(ir.Node, value.producer()), 0)
            convolutions[conv] = convolutions.pop(node)
        return found

    def in_integers(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
        if node in convolutions:
            return node.outputs[0], _convolution(op, node, *convolutions[node])
        return (node.outputs[0], _product(op, node, *products[node])) if node in products else None

    apply(model, at_low_resolution)
    apply(model, in_integers)
