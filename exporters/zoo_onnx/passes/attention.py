"""softmax(q k / scale) v over heads, as ONNX Runtime's one MultiHeadAttention node."""

import onnx_ir as ir

from zoo_onnx.editing import (
    MICROSOFT,
    Ops,
    array,
    made_by,
    operand,
    read_only_by,
    setting,
    sizes,
    transposed,
)

_SWAP = (0, 2, 1, 3)  # heads and tokens


def _unscaled(value: ir.Value) -> tuple[ir.Value, float]:
    """What `value` is a constant multiple of, and the factor."""
    node = made_by(value, "Mul", "Div")
    number = None if node is None else array(node.inputs[1])
    if node is None or number is None or number.ndim:
        return value, 1.0
    inner, factor = _unscaled(operand(node, 0))
    return inner, factor * (float(number) if node.op_type == "Mul" else 1 / float(number))


def _tokens(op: Ops, value: ir.Value, order: tuple[int, ...]) -> ir.Value:
    """[N, tokens, heads * size]."""
    return op.Reshape(transposed(op, value, order), [0, 0, -1])


def fused_attention(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    shares = made_by(operand(node, 0), "Softmax") if node.op_type == "MatMul" else None
    if shares is None or setting(shares, "axis", -1) not in (-1, 3):
        return None
    scores, scale = _unscaled(operand(shares, 0))
    product = made_by(scores, "MatMul")
    if product is None or not read_only_by(shares.outputs[0], "MatMul"):
        return None
    (q, q_scale), (k, k_scale) = (_unscaled(operand(product, index)) for index in (0, 1))
    v = operand(node, 1)
    shapes = [sizes(x) for x in (q, k, v)]
    if any(len(shape) != 4 or shape[:2] != shapes[0][:2] for shape in shapes):
        return None
    heads, size, scale = shapes[0][1], shapes[2][3], scale * q_scale * k_scale
    if not (heads and size and scale) or q.dtype != ir.DataType.FLOAT:
        return None
    mixed = op.MultiHeadAttention(
        _tokens(op, q, _SWAP),
        _tokens(op, k, (0, 3, 1, 2)),
        _tokens(op, v, _SWAP),
        domain=MICROSOFT,
        num_heads=heads,
        scale=scale,
    )
    mixed.dtype = q.dtype
    return node.outputs[0], op.Transpose(op.Reshape(mixed, [0, 0, heads, size]), perm=_SWAP)
