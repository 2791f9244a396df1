"""softmax(q k / scale) v over heads, as ONNX Runtime's one node, with any projection."""

import onnx_ir as ir

from zoo_onnx.editing import (
    MICROSOFT,
    Ops,
    array,
    biased,
    made_by,
    matrix,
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


def _unreshaped(value: ir.Value) -> ir.Value:
    while node := made_by(value, "Reshape"):
        value = operand(node, 0)
    return value


def projected_attention(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    """Where one linear layer gives q, k and v, the Attention node takes that in too."""
    if node.op_type != "MultiHeadAttention":
        return None
    parts = [_unreshaped(operand(node, index)) for index in range(3)]
    split = made_by(parts[0], "Split")
    if split is None or list(split.outputs) != parts or setting(split, "axis") not in (2, -1):
        return None
    adding = biased(operand(split, 0))
    product = adding and made_by(operand(adding, 0), "MatMul")
    if adding is None or product is None or matrix(product) is None:
        return None
    shape = sizes(parts[0])
    if len(shape) != 3 or any(sizes(x) != shape for x in (*parts, operand(node, 0))):
        return None
    inputs = *product.inputs, adding.inputs[1]
    mixed = op.Attention(*inputs, domain=MICROSOFT, **node.attributes)
    node.outputs[0].shape = parts[0].shape
    return node.outputs[0], mixed
