"""Reading and editing an ONNX graph: what every pass needs."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass, ShapeInferencePass

MICROSOFT = "com.microsoft"
TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)  # where the channels go

_serial = itertools.count()


class Ops:
    """Adds nodes to a graph, at its end or before a node: `op.Add(x, 1.0)`.

    An input may be an array, a Python number or a list. Floats become float32, and integers int64.
    """

    def __init__(self, graph: ir.Graph, before: ir.Node | None = None) -> None:
        self.graph, self._before = graph, before

    def constant(self, given: Any) -> ir.Value:
        array = np.asarray(given)
        tensor = ir.tensor(array.astype(np.float32) if array.dtype == np.float64 else array)
        value = ir.val(f"constant_{next(_serial)}", tensor.dtype, array.shape, const_value=tensor)
        self.graph.register_initializer(value)
        return value

    def __getattr__(self, op_type: str) -> Callable[..., ir.Value]:
        def add(*inputs: Any, domain: str = "", name: str = "", **attributes: Any) -> ir.Value:
            values = [
                x if x is None or isinstance(x, ir.Value) else self.constant(x) for x in inputs
            ]
            name = name or f"{op_type}_new{next(_serial)}"
            node = ir.node(op_type, values, attributes, domain=domain, name=name)
            node.outputs[0].name = f"{name}:0"
            if self._before is None:
                self.graph.append(node)
            else:
                self.graph.insert_before(self._before, node)
            return node.outputs[0]

        return add

    def split(self, x: ir.Value, count: int, axis: int) -> list[ir.Value]:
        """Into equal parts."""
        node = self.Split(x, axis=axis, num_outputs=count).producer()
        assert node
        node.resize_outputs(count)
        for index, part in enumerate(node.outputs):
            part.name = f"{node.name}:{index}"
        return list(node.outputs)

    def scan(self, body: Callable[..., ir.Value], *inputs: ir.Value) -> ir.Value:
        """The floats that `body(op, *rows)` gives for each row of `inputs`, stacked."""
        rows = [ir.val(f"row_{next(_serial)}", x.dtype or ir.DataType.FLOAT) for x in inputs]
        graph = ir.Graph(rows, [], nodes=[], name=f"scan_{next(_serial)}")
        graph.outputs.append(body(Ops(graph), *rows))
        graph.outputs[0].dtype = ir.DataType.FLOAT
        return self.Scan(*inputs, body=graph, num_scan_inputs=len(inputs))


# Given a node, and `Ops` before it: nothing, or a value and another that equals it.
Rule = Callable[[Ops, ir.Node], tuple[ir.Value, ir.Value] | None]


def replace(old: ir.Value, new: ir.Value) -> None:
    new.type, new.shape = old.type, old.shape
    old.replace_all_uses_with(new, replace_graph_outputs=True)


def tidy(model: ir.Model) -> None:
    """After a change: drop what is unused, and infer the new values' shapes."""
    RemoveUnusedNodesPass()(model)
    model.opset_imports.update({node.domain: 1 for node in model.graph if node.domain})
    ShapeInferencePass(strict_mode=False)(model)


def apply(model: ir.Model, rule: Rule) -> bool:
    """Try `rule` on each node. Whether it changed any."""
    changed = False
    for node in list(model.graph):
        if found := rule(Ops(model.graph, node), node):
            replace(*found)
            changed = True
    if changed:
        tidy(model)
    return changed


def array(value: ir.Value | None) -> np.ndarray | None:
    """A constant's content."""
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def operand(node: ir.Node, index: int) -> ir.Value:
    value = node.inputs[index]
    assert value is not None
    return value


def optional(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def setting(node: ir.Node, name: str, default: Any = None) -> Any:
    """An attribute's value, with a sequence as a list."""
    value = node.attributes[name].value if name in node.attributes else default
    return list(value) if isinstance(value, tuple) else value


def matrix(node: ir.Node) -> np.ndarray | None:
    """The weights [inputs, outputs] of a plain linear layer."""
    weights = array(optional(node, 1)) if node.op_type in ("MatMul", "Gemm") else None
    usual = [setting(node, "alpha", 1), setting(node, "beta", 1), setting(node, "transA", 0)]
    if weights is None or weights.ndim != 2 or weights.dtype != np.float32 or usual != [1, 1, 0]:
        return None
    return weights.T if setting(node, "transB", 0) else weights


def made_by(value: ir.Value, *op_types: str) -> ir.Node | None:
    node = value.producer()
    return node if node is not None and node.op_type in op_types else None


def biased(value: ir.Value) -> ir.Node | None:
    """The Add that made `value`, if it adds a constant for each place along the last axis."""
    node = made_by(value, "Add")
    if node is None or (bias := array(node.inputs[1])) is None:
        return None
    return node if list(bias.shape) == sizes(operand(node, 0))[-1:] else None


def read_only_by(value: ir.Value, *op_types: str) -> ir.Node | None:
    """The one node that reads `value`, as its first input, if it is of such a type."""
    uses = list(value.uses())
    alone = len(uses) == 1 and uses[0].idx == 0 and not value.is_graph_output()
    return uses[0].node if alone and uses[0].node.op_type in op_types else None


def sizes(value: ir.Value) -> list[int]:
    """The shape, with 0 for an axis that varies. Empty if nothing is known."""
    return [size if isinstance(size, int) else 0 for size in value.shape or ()]


def transposed(op: Ops, value: ir.Value, order: Sequence[int]) -> ir.Value:
    """A Transpose, merged with any that made `value`."""
    if inner := made_by(value, "Transpose"):
        first = setting(inner, "perm")
        value, order = operand(inner, 0), [first[axis] for axis in order]
    return value if list(order) == sorted(order) else op.Transpose(value, perm=list(order))
