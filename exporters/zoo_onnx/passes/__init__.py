"""Rewrites that keep a graph's function and make it faster. Each target has its own sequence."""

import onnx_ir as ir

from zoo_onnx.editing import Rule, apply
from zoo_onnx.passes.attention import fused_attention, projected_attention
from zoo_onnx.passes.cuda_only import channels_last_convolution, fused_group_norm
from zoo_onnx.passes.gelu import fused_gelu
from zoo_onnx.passes.layout import channels_last, in_rows
from zoo_onnx.passes.narrow import narrow_convolution, narrow_per_sample_convolution
from zoo_onnx.passes.norms import adaptive_layer_norm
from zoo_onnx.passes.siblings import batch_siblings
from zoo_onnx.passes.subpixel import enlarged_convolution, transposed_convolution
from zoo_onnx.passes.transposes import merged_transposes
from zoo_onnx.passes.winograd import large_convolution, per_sample_convolution, suits_winograd

_CONVOLUTIONS: list[Rule] = [per_sample_convolution, enlarged_convolution]
_STANDARD: list[Rule] = [narrow_per_sample_convolution, *_CONVOLUTIONS, channels_last]

# Before and after the place where int8 takes its layers.
_EARLY: dict[str, list[Rule]] = {
    "portable": [transposed_convolution],
    "openvino": [transposed_convolution],
    "cpu": [transposed_convolution, adaptive_layer_norm],
    "cuda": [fused_attention, projected_attention, adaptive_layer_norm, fused_gelu],
}
_LATE: dict[str, list[Rule]] = {
    "portable": _STANDARD,
    "openvino": _STANDARD,
    "cpu": [narrow_convolution, large_convolution, *_CONVOLUTIONS, channels_last, in_rows],
    "cuda": _CONVOLUTIONS,
}


def _run(model: ir.Model, rules: list[Rule]) -> None:
    for rule in [*rules, merged_transposes]:
        apply(model, rule)


def prepare(model: ir.Model, target: str) -> None:
    batch_siblings(model)
    _run(model, _EARLY[target])


def finish(model: ir.Model, target: str) -> None:
    _run(model, _LATE[target])
    if target == "cuda":
        normed = apply(model, fused_group_norm)
        _run(model, [channels_last_convolution, channels_last] if normed else [channels_last])


def cpu_twin(prepared: ir.Model) -> ir.Model | None:
    """A portable stage as ONNX Runtime's CPU provider runs it best, where that differs much."""
    if not any(map(suits_winograd, prepared.graph)):
        return None
    finish(twin := prepared.clone(), "cpu")
    return twin
