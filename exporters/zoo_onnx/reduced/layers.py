"""The layers that may take a lower precision: products and convolutions with weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from zoo.plugin.exporter import StageSpec
from zoo_onnx.editing import array, operand, sizes
from zoo_onnx.passes.convolutions import same_conv

_PRODUCTS = ("Attention", "Conv", "ConvTranspose", "Gemm", "MatMul", "NhwcConv")

Probe = tuple[str | None, tuple[int, ...] | None]  # a value's name, and axes to reduce, or all
# What is left of the least and of the greatest elements: [the stage's iterations, those left].
Seen = Mapping[Probe, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Layer:
    """`kind` is alike for the layers that play one part in a network's repeated blocks."""

    stage: StageSpec
    name: str
    kind: str
    work: float  # multiplications for one item, roughly


def weights_of(node: ir.Node) -> np.ndarray | None:
    """The constant operand of a float32 product or convolution."""
    if node.op_type not in _PRODUCTS:
        return None
    weights = next((w for w in map(array, node.inputs[1::-1]) if w is not None), None)
    return weights if weights is not None and weights.dtype == np.float32 else None


def products(model: ir.Model) -> list[ir.Node]:
    return [n for n in model.graph if n.op_type in _PRODUCTS or same_conv(n)]


def layer(stage: StageSpec, node: ir.Node, outputs: np.ndarray, items: int) -> Layer:
    """`outputs` counts the numbers that the node gave for so many items, in each iteration."""
    shapes, weights = [sizes(operand(node, index)) for index in (0, 1)], weights_of(node)
    depth = shapes[0][-1:] if node.op_type in ("Attention", "Gemm", "MatMul") else shapes[1][-3:]
    # A product of few rows waits for its weights, as long as for about this many rows.
    least = 0 if weights is None else 16 * weights.size
    work = np.maximum(outputs / items * math.prod(filter(None, depth)), least).sum()
    return Layer(stage, str(node.name), f"{stage.name} {node.op_type} {shapes}", float(work))
