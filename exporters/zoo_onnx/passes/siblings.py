"""Small linear layers and MLPs that read one input, as a few batched products.

A conditioned network has one for each scale and shift, and each would be launched by itself.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import batched

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import Ops, array, matrix, operand, optional, read_only_by, replace, tidy

_FEWEST = 4
_MOST = 32  # outputs of a Split, up to which CUDA's kernel needs no table from the host


@dataclass(frozen=True)
class _Branch:
    """One layer, or two with a ReLU between them."""

    layers: list[tuple[np.ndarray, np.ndarray]]  # the weights [inputs, outputs], and the bias
    result: ir.Value


def _layer(node: ir.Node | None) -> tuple[np.ndarray, np.ndarray] | None:
    if node is None or node.op_type != "Gemm":
        return None
    weights, bias = matrix(node), array(optional(node, 2))
    if weights is None or bias is None or bias.shape != weights.shape[1:]:
        return None
    return weights, bias


def _branch(node: ir.Node) -> _Branch | None:
    if not (first := _layer(node)):
        return None
    relu = read_only_by(node.outputs[0], "Relu")
    last = relu and read_only_by(relu.outputs[0], "Gemm")
    second = _layer(last)
    return (
        _Branch([first, second], last.outputs[0])
        if last and second
        else _Branch([first], node.outputs[0])
    )


def _together(op: Ops, x: ir.Value, branches: tuple[_Branch, ...]) -> list[ir.Value]:
    (weights, biases), *rest = (
        zip(*each, strict=True) for each in zip(*(b.layers for b in branches), strict=True)
    )
    y = op.Gemm(x, np.hstack(weights), np.hstack(biases))
    for weights, biases in rest:
        hidden = op.Reshape(op.Relu(y), [0, len(branches), -1])
        y = op.MatMul(op.Transpose(hidden, perm=[1, 0, 2]), np.stack(weights))
        y = op.Flatten(op.Transpose(op.Add(y, np.stack(biases)[:, None]), perm=[1, 0, 2]))
    return op.split(y, len(branches), axis=1)


def batch_siblings(model: ir.Model) -> None:
    alike: dict[object, list[tuple[ir.Node, _Branch]]] = defaultdict(list)
    for node in model.graph:
        if branch := _branch(node):
            alike[operand(node, 0), *(w.shape for w, _ in branch.layers)].append((node, branch))
    groups = [g for every in alike.values() for g in batched(every, _MOST) if len(g) >= _FEWEST]
    for group in groups:
        (first, *_), branches = zip(*group, strict=True)
        results = _together(Ops(model.graph, first), operand(first, 0), branches)
        for branch, result in zip(branches, results, strict=True):
            replace(branch.result, result)
    if groups:
        tidy(model)
