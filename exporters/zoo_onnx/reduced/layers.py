"""The layers that may take a lower precision: products and convolutions with weights."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from zoo.plugin import Wiring
from zoo_onnx.editing import array, operand, sizes

Probe = tuple[str | None, tuple[int, ...] | None]  # a value's name, and axes to reduce, or all
# What is left of the least and of the greatest elements: [the stage's turns, those left].
Seen = Mapping[Probe, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Layer:
    """`kind` is alike for the layers that play one part in a network's repeated blocks."""

    stage: Wiring
    name: str
    kind: str
    work: float  # multiplications for one item, roughly


def weights_of(node: ir.Node) -> np.ndarray | None:
    """The constant operand of a float32 product or convolution."""
    if node.op_type not in ("Conv", "ConvTranspose", "Gemm", "MatMul"):
        return None
    weights = next((w for w in map(array, node.inputs[1::-1]) if w is not None), None)
    return weights if weights is not None and weights.dtype == np.float32 else None


def layers(
    stage: Wiring, model: ir.Model, eligible: Callable[[ir.Node], bool], turns: int
) -> list[Layer]:
    found = []
    for node in filter(eligible, model.graph):
        shapes = [sizes(operand(node, index)) for index in (0, 1)]
        outputs, weights = sizes(node.outputs[0]), weights_of(node)
        if weights is not None and node.op_type.startswith("Conv"):
            depth = weights[0].size
        else:
            depth = max(shapes[0][-1:] or [1])
        work = math.prod(filter(None, outputs)) * max(depth, 1)
        # A product of few rows waits for its weights, as long as for about this many rows.
        work = max(work, 0 if weights is None else 16 * weights.size)
        kind = f"{stage.name} {node.op_type} {shapes}"
        found.append(Layer(stage, str(node.name), kind, work * turns))
    return found
