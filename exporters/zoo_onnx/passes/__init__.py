"""Rewrites that keep a graph's function and make it faster. Each target has its own sequence."""

import onnx_ir as ir

from zoo_onnx.editing import Rule, apply
from zoo_onnx.passes.attention import fused_attention
from zoo_onnx.passes.layout import channels_last
from zoo_onnx.passes.narrow import narrow_convolution
from zoo_onnx.passes.subpixel import enlarged_convolution, transposed_convolution
from zoo_onnx.passes.transposes import merged_transposes
from zoo_onnx.passes.winograd import large_convolution, per_sample_convolution

_CONVOLUTIONS: list[Rule] = [per_sample_convolution, enlarged_convolution]

# Before and after the place where int8 takes its layers.
_EARLY: dict[str, list[Rule]] = {
    "portable": [transposed_convolution],
    "cpu": [fused_attention, transposed_convolution],
    "cuda": [fused_attention],
}
_LATE: dict[str, list[Rule]] = {
    "portable": [narrow_convolution, *_CONVOLUTIONS, channels_last],
    "cpu": [narrow_convolution, large_convolution, *_CONVOLUTIONS, channels_last],
    "cuda": _CONVOLUTIONS,
}


def _run(model: ir.Model, rules: list[Rule]) -> None:
    for rule in [*rules, merged_transposes]:
        apply(model, rule)


def prepare(model: ir.Model, target: str) -> None:
    _run(model, _EARLY[target])


def finish(model: ir.Model, target: str) -> None:
    _run(model, _LATE[target])
