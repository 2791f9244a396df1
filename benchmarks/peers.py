"""The usual ways to run a PyTorch module on a CPU. Each gives a function of tensors."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from zoo._openvino.engine import core, has_bf16, without_telemetry

Run = Callable[..., np.ndarray]  # gives the module's first output
Calibration = Sequence[Sequence[Tensor]]  # the inputs of some runs
Maker = Callable[[Sequence[Tensor]], Run]  # for inputs of these shapes


def eager(module: Callable[..., object], precision: torch.dtype | None = None) -> Run:
    @torch.no_grad()
    def run(*inputs: Tensor) -> np.ndarray:
        with torch.autocast("cpu", precision, enabled=precision is not None):
            result = module(*inputs)
        return (result[0] if isinstance(result, tuple) else result).float().numpy()

    return run


def in_bf16(module: nn.Module) -> nn.Module:
    """Weights cast once, and channels last: quicker than autocast alone."""
    module = copy.deepcopy(module)
    for name, weight in module.named_parameters():
        if weight.ndim > 1 and "slot_attention" not in name:  # that part refuses autocast
            weight.data = weight.data.bfloat16()
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.to(memory_format=torch.channels_last)
    return module


def compiled(module: nn.Module, precision: torch.dtype | None) -> Run:
    """With frozen weights. A network of repeated blocks compiles one, as diffusers advises."""
    torch.compiler.reset()
    blocks = [m for m in module.modules() if type(m).__name__ == "BasicTransformerBlock"]
    for part in blocks or [module]:
        part.compile(dynamic=False, options={"freezing": not blocks})
    return eager(module, precision)


def plain_export(module: nn.Module, inputs: Sequence[Tensor], path: Path, dynamic: bool) -> Path:
    shapes = [{0: torch.export.Dim.DYNAMIC} for _ in inputs] if dynamic else None
    with torch.no_grad():
        torch.onnx.export(module, tuple(inputs), path, dynamic_shapes=shapes, verbose=False)
    return path


def on_onnxruntime(path: Path) -> Run:
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [value.name for value in session.get_inputs()]
    return lambda *inputs: session.run(
        None, {n: x.numpy() for n, x in zip(names, inputs, strict=True)}
    )[0]


def on_openvino(
    path: Path, inputs: Sequence[Tensor], precision: str, calibration: Calibration = ()
) -> Run:
    """With `calibration`, in NNCF's int8, as its guide has it for a CPU with or without VNNI."""
    model = core().read_model(path)
    model.reshape({index: list(x.shape) for index, x in enumerate(inputs)})
    if calibration:
        nncf = without_telemetry("nncf")
        attends = any(
            op.get_type_name() == "Gelu" or "gelu" in op.friendly_name for op in model.get_ops()
        )
        fix = nncf.OverflowFix.FIRST_LAYER if has_bf16() else nncf.OverflowFix.ENABLE
        quantize = partial(
            nncf.quantize,
            model,
            nncf.Dataset([[x.numpy() for x in each] for each in calibration]),
            subset_size=len(calibration),
            model_type=nncf.ModelType.TRANSFORMER if attends else None,
        )
        advanced = partial(nncf.AdvancedQuantizationParameters, overflow_fix=fix)
        try:
            model = quantize(advanced_parameters=advanced())
        except ValueError:  # its bias correction fails on a product with the weights on the left
            model = quantize(advanced_parameters=advanced(disable_bias_correction=True))
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda *inputs: request.infer([x.numpy() for x in inputs])[0]


def makers(
    module: nn.Module, exported: Callable[[Sequence[Tensor]], Path], calibration: Calibration
) -> dict[str, Maker]:
    """`exported` gives the module's plain export, for such inputs. bf16 needs a CPU with it."""
    best = "bf16" if has_bf16() else "f32"
    everywhere: dict[str, Maker] = {
        "PyTorch fp32": lambda _: eager(module),
        "compiled": lambda _: compiled(copy.deepcopy(module), None),
        "plain export": lambda inputs: on_onnxruntime(exported(inputs)),
        "OpenVINO fp32": lambda inputs: on_openvino(exported(inputs), inputs, "f32"),
        "NNCF int8": lambda inputs: on_openvino(exported(inputs), inputs, best, calibration),
    }
    lower: dict[str, Maker] = {
        "PyTorch bf16": lambda _: eager(in_bf16(module), torch.bfloat16),
        "compiled": lambda _: compiled(in_bf16(module), torch.bfloat16),
        "OpenVINO bf16": lambda inputs: on_openvino(exported(inputs), inputs, "bf16"),
    }
    return everywhere | lower if has_bf16() else everywhere


def fixed_export(module: nn.Module, inputs: Sequence[Tensor], folder: Path) -> Path:
    """For this batch size alone, which is the form that runs fastest."""
    path = folder / f"plain-{len(inputs[0])}.onnx"
    return path if path.exists() else plain_export(module, inputs, path, dynamic=False)
