"""The usual ways to run a PyTorch module on a CPU. Each gives a function of tensors."""

import copy
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import zoo  # noqa: F401  (turns ONNX Runtime's telemetry off)

sys.modules["openvino_telemetry"] = None  # and this OpenVINO's

Run = Callable[..., np.ndarray]  # gives the module's first output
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


def compiled(module: nn.Module) -> Run:
    """With frozen weights. A network of repeated blocks compiles one, as diffusers advises."""
    torch.compiler.reset()
    blocks = [m for m in module.modules() if type(m).__name__ == "BasicTransformerBlock"]
    for part in blocks or [module]:
        part.compile(dynamic=False, options={"freezing": not blocks})
    return eager(module, torch.bfloat16)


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


def on_openvino(path: Path, inputs: Sequence[Tensor], precision: str) -> Run:
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({index: list(x.shape) for index, x in enumerate(inputs)})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda *inputs: request.infer([x.numpy() for x in inputs])[0]


def makers(module: nn.Module, exported: Callable[[Sequence[Tensor]], Path]) -> dict[str, Maker]:
    """`exported` gives the module's plain export, for such inputs."""
    return {
        "PyTorch fp32": lambda _: eager(module),
        "PyTorch bf16": lambda _: eager(in_bf16(module), torch.bfloat16),
        "compiled bf16": lambda _: compiled(in_bf16(module)),
        "plain export": lambda inputs: on_onnxruntime(exported(inputs)),
        "OpenVINO fp32": lambda inputs: on_openvino(exported(inputs), inputs, "f32"),
        "OpenVINO bf16": lambda inputs: on_openvino(exported(inputs), inputs, "bf16"),
    }


def fixed_export(module: nn.Module, inputs: Sequence[Tensor], folder: Path) -> Path:
    """For this batch size alone, which is the form that runs fastest."""
    path = folder / f"plain-{len(inputs[0])}.onnx"
    return path if path.exists() else plain_export(module, inputs, path, dynamic=False)
