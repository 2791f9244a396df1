"""Layers in float16, with the simple steps between them.

What comes before the first layer or after the last stays float32: a sampler's arithmetic, a
final softmax. So do sums, means, and any step with a value that float16 cannot hold.
"""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from zoo_onnx.editing import Ops, array
from zoo_onnx.reduced.layers import Probe, Seen, weights_of

FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
LARGEST = float(np.finfo(np.float16).max) / 4  # other inputs may give more than was seen
_SMALLEST = float(np.finfo(np.float16).smallest_normal)

_MOVING = {
    "Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Resize",
    "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze",
}  # fmt: skip
# Those of the last row add up in float32 inside.
_FOLLOWING = _MOVING | {
    "Add", "Div", "Erf", "LeakyRelu", "MatMul", "Mul", "Pow", "Relu", "Sigmoid", "Sub", "Tanh",
    "FastGelu", "GroupNorm", "LayerNormalization", "MultiHeadAttention", "Softmax",
}  # fmt: skip


def is_eligible(node: ir.Node) -> bool:
    return weights_of(node) is not None


def _floats(node: ir.Node) -> dict[int, ir.Value]:
    """The inputs that would become float16, by position. Scales and gains never do."""
    inputs = node.inputs[:1] if node.op_type in ("Resize", "GroupNorm") else node.inputs
    return {i: x for i, x in enumerate(inputs) if x is not None and x.dtype == FLOAT}


def probes(model: ir.Model) -> list[Probe]:
    nodes = [node for node in model.graph if node.op_type in _FOLLOWING or is_eligible(node)]
    values = [x for node in nodes for x in (*_floats(node).values(), *node.outputs)]
    return [(x.name, None) for x in dict.fromkeys(values) if x.dtype == FLOAT and array(x) is None]


def _fits(value: ir.Value, seen: Seen) -> bool:
    constant = array(value)
    ends = seen[value.name, None] if constant is None else (constant, constant)
    peak = max(-ends[0].min(initial=0), ends[1].max(initial=0))
    return bool(_SMALLEST <= peak <= LARGEST or peak == 0)


def _handed_in(graph: ir.Graph) -> set[ir.Value]:
    """The graph's inputs, and what is made by only moving their elements."""
    found = set(graph.inputs)
    for node in graph:
        if node.op_type in _MOVING and found.issuperset(_floats(node).values()):
            found.update(node.outputs)
    return found


def _in_half(graph: ir.Graph, chosen: Collection[str], seen: Seen) -> set[ir.Node]:
    def fits(node: ir.Node) -> bool:
        values = (*_floats(node).values(), *node.outputs)
        return all(x.dtype == FLOAT and _fits(x, seen) for x in values)

    feeding: set[ir.Node] = set()
    for node in reversed(graph):
        if node.name in chosen or feeding.intersection(node.successors()):
            feeding.add(node)
    half: set[ir.Node] = set()
    given = _handed_in(graph)
    for node in graph:
        made = [x.producer() for x in _floats(node).values() if array(x) is None and x not in given]
        follows = node.op_type in _FOLLOWING and made and half.issuperset(made)
        wanted = node.name in chosen if is_eligible(node) else follows and node in feeding
        if wanted and fits(node):
            half.add(node)
    for node in reversed(graph):  # one cast before a tensor is cut up, not one for each piece
        cuts = node.op_type in _MOVING - {"Gather"} and node.outputs[0] in given
        if cuts and node.successors() and half.issuperset(node.successors()) and fits(node):
            half.update([] if any(x.is_graph_output() for x in node.outputs) else [node])
    return half


def lower(model: ir.Model, chosen: Collection[str], seen: Seen, trial: bool) -> None:
    """A CPU computes float16 nodes in float32. So a `trial` rounds each one's results itself."""
    graph = model.graph
    half = _in_half(graph, chosen, seen)
    twins: dict[ir.Value, ir.Value] = {}  # each float32 value in float16

    def cast(op: Ops, value: ir.Value, to: ir.DataType) -> ir.Value:
        result = op.Cast(value, to=to)
        result.dtype, result.shape = to, value.shape
        return result

    def halved(op: Ops, value: ir.Value) -> ir.Value:
        if (constant := array(value)) is not None:
            return op.constant(constant.astype(np.float16).astype("f4" if trial else "f2"))
        if value not in twins:
            twins[value] = cast(op, value, HALF)
        return cast(op, twins[value], FLOAT) if trial else twins[value]

    for node, following in zip(nodes := list(graph), [*nodes[1:], None], strict=True):
        if node in half:
            for position, value in _floats(node).items():
                node.replace_input_with(position, halved(Ops(graph, node), value))
            for value in () if trial else node.outputs:
                readers = [use for use in value.uses() if use.node.op_type != "Shape"]
                value.dtype = HALF
                wide = cast(Ops(graph, following), value, FLOAT)
                twins[wide] = value
                for use in readers:
                    use.node.replace_input_with(use.idx, wide)
                graph.outputs[:] = [wide if x is value else x for x in graph.outputs]
    RemoveUnusedNodesPass()(model)
