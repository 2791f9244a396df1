"""A model that runs in PyTorch."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import torch
from torch import nn

from zoo._formats.folder import CONFIG
from zoo._inference.model import Model, parse_device
from zoo._plugins.blueprint import Blueprint
from zoo._signature.options import Value
from zoo._signature.signature import Signature
from zoo._torch.program import Program, devices_of
from zoo._torch.weights import build_unfilled, write_folder
from zoo._utils.errors import ZooError, expected_failures
from zoo._utils.files import locked, require_vacant, staged_folder


def _torch_device(device: str) -> torch.device:
    kind, index = parse_device(device)
    if kind in ("openvino", "tensorrt", "webgpu"):
        raise ZooError(f"The device {kind} runs bundles. Make one with: zoo export")
    if kind == "cpu" or (kind == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    count = torch.cuda.device_count()
    if (index := index % count if kind == "auto" else index) >= count:
        cause = f"sees {count} GPUs" if torch.version.cuda else "is a build without CUDA"
        raise ZooError(f"Cannot run on {device}: this PyTorch {cause}. Use the device cpu.")
    return torch.device("cuda", index)


class TorchModel(Model):
    def __init__(
        self,
        blueprint: Blueprint,
        module: nn.Module,
        max_batch: int | None = None,
        precision: str = "fp32",
    ):
        super().__init__(blueprint.record, max_batch)
        self._autocast = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}[precision]
        self.blueprint = blueprint
        self._module = module

    @classmethod
    def load(
        cls,
        folder: Path,
        device: str,
        threads: int | None = None,
        max_batch: int | None = None,
        precision: str = "fp32",
    ) -> Self:
        blueprint, place = Blueprint.read(folder), _torch_device(device)
        if threads:
            torch.set_num_threads(threads)
        module = build_unfilled(blueprint)
        blueprint.plugin.call("zoo_load_weights", module=module, folder=folder)
        return cls(blueprint, module.to(place).eval(), max_batch, precision)

    @classmethod
    def fresh(cls, blueprint: Blueprint, device: str) -> Self:
        place = _torch_device(device)
        build_unfilled(blueprint)  # which refuses a huge network
        module = blueprint.plugin.call("zoo_build", config=blueprint.config)
        return cls(blueprint, module.to(place).eval())

    @property
    def module(self) -> nn.Module:
        return self._module

    @property
    def device(self) -> str:
        return max(map(str, devices_of(self.module)), default="cpu")

    def describe(self, chosen: Mapping[str, Value]) -> Signature:
        return self.blueprint.describe(chosen)

    def runner(self, signature: Signature, options: Mapping[str, Value]) -> Program:
        exported = {o.name: options[o.name] for o in signature.options if o.scope == "export"}
        stages = self.blueprint.plugin.call(
            "zoo_export", module=self.module, config=self.blueprint.config, options=exported
        )
        return Program(signature, stages, torch.device(self.device), self._autocast)

    @expected_failures()
    def save(self, folder: str | os.PathLike[str]) -> Path:
        target = Path(folder).expanduser()
        blueprint = self.blueprint.derived()
        with locked(target):
            require_vacant(target)
            with staged_folder(target, CONFIG) as scratch:
                write_folder(scratch, blueprint, self.module.state_dict())
        return target
