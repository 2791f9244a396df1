"""Two Transposes in a row, as one or none."""

import onnx_ir as ir

from zoo_onnx.editing import Ops, made_by, operand, setting, transposed


def merged_transposes(op: Ops, node: ir.Node) -> tuple[ir.Value, ir.Value] | None:
    if node.op_type != "Transpose" or not made_by(operand(node, 0), "Transpose"):
        return None
    merged = transposed(op, operand(node, 0), setting(node, "perm"))
    return node.outputs[0], op.Identity(merged) if node.outputs[0].is_graph_output() else merged
