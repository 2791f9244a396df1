"""Norms with their affines, as one node each."""

from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from zoo_onnx.editing import Ops, array, made_by, operand, optional, read_only_by, setting, sizes


@dataclass(frozen=True)
class GroupNorm:
    """PyTorch's, up to its shift: an InstanceNormalization between Reshapes, then a scale."""

    picture: ir.Value  # [N, C, H, W], of a known size
    groups: int
    epsilon: float
    gain: np.ndarray  # [C]
    result: ir.Value


def group_norm(node: ir.Node) -> GroupNorm | None:
    if node.op_type != "InstanceNormalization":
        return None
    before = made_by(operand(node, 0), "Reshape")
    after = read_only_by(node.outputs[0], "Reshape")
    scaling = after and read_only_by(after.outputs[0], "Mul")
    if before is None or after is None or scaling is None:
        return None
    picture, target = operand(before, 0), array(before.inputs[1])
    ones, zeros, gain = array(node.inputs[1]), array(node.inputs[2]), array(scaling.inputs[1])
    if ones is None or zeros is None or gain is None or target is None:
        return None
    shape, asked = sizes(picture)[1:], made_by(operand(after, 1), "Shape")
    restored = sizes(after.outputs[0])[1:] == shape or (asked and asked.inputs[0] is picture)
    if (
        (len(shape) != 3 or not all(shape) or not restored)
        or gain.shape[-3:] != (shape[0], 1, 1)
        or (target.tolist() != [0, len(ones), -1] or shape[0] % len(ones))
        or ((ones != 1).any() or zeros.any())
    ):
        return None
    epsilon = setting(node, "epsilon", 1e-5)
    return GroupNorm(picture, len(ones), epsilon, gain.ravel(), scaling.outputs[0])


def adaptive_layer_norm(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    """A plain norm of [N, T, D], times a scale, plus a shift, where each is [N, 1, D]."""
    if node.op_type != "LayerNormalization" or setting(node, "axis", -1) not in (-1, 2):
        return None
    scaling = read_only_by(node.outputs[0], "Mul")
    shifting = scaling and read_only_by(scaling.outputs[0], "Add")
    ones, bias = array(node.inputs[1]), optional(node, 2)
    if scaling is None or shifting is None or ones is None or (ones != 1).any() or bias:
        return None
    x, scale, shift = operand(node, 0), operand(scaling, 1), operand(shifting, 1)
    form = [0, 1, len(ones)]
    if len(sizes(x)) != 3 or sizes(x)[0] or sizes(scale) != form or sizes(shift) != form:
        return None
    fused = Ops(op.graph, shifting).LayerNormalization(x, scale, shift, **node.attributes)
    return shifting.outputs[0], fused
