"""A program: a signature, and the PyTorch stages that compute it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from zoo._errors import ZooError
from zoo._outputs import ImageOutput
from zoo._signature import Signature
from zoo._wiring import Tick, Wiring, check_wiring, execute


class Stage:
    """A pure module from the wires `inputs`, as arguments, to the wires `outputs`.

    With `repeat`, the name of an integer graph option, it runs that many times. It may then read
    `step`, the turn as int64 [1], and must read every wire that it writes.
    """

    def __init__(
        self,
        name: str,
        module: nn.Module,
        inputs: Sequence[str],
        outputs: Sequence[str],
        repeat: str | None = None,
    ) -> None:
        self.module = module
        self.wiring = Wiring(name, tuple(inputs), tuple(outputs), repeat)


def devices_of(module: nn.Module) -> set[torch.device]:
    return {tensor.device for tensor in chain(module.parameters(), module.buffers())}


class _ToBytes(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels * 127.5 + 128).clamp(0, 255).permute(0, 2, 3, 1).to(torch.uint8)


class Program:
    """A plugin's stages, then the core's own that round pictures. Also the PyTorch back end."""

    def __init__(self, signature: Signature, stages: Sequence[Stage], device: torch.device) -> None:
        rounding = [
            Stage(f"round_{output.name}", _ToBytes(), [output.source], [output.name])
            for output in signature.outputs
            if isinstance(output, ImageOutput)
        ]
        every = [*stages, *rounding]
        self.signature = signature
        self.device = device
        self.stages: Sequence[Wiring] = [stage.wiring for stage in every]
        self.modules = {stage.wiring.name: stage.module for stage in every}
        for module in self.modules.values():
            # Even a move to the same place rewrites weights that another thread may be reading.
            if devices_of(module) - {device}:
                module.to(device)
        try:
            check_wiring(signature, self.stages)
        except ValueError as error:
            raise ZooError(f"The plugin's program is miswired: {error}.") from error

    def upload(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def download(self, tensor: Tensor) -> np.ndarray:
        return tensor.contiguous().numpy(force=True)

    def call(self, stage: Wiring, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        with torch.no_grad():
            results = self.modules[stage.name](*tensors)
        return [results] if isinstance(results, Tensor) else results

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Evaluation mode for a while: a caller may be sampling in the middle of training."""
        training = [m for stage in self.modules.values() for m in stage.modules() if m.training]
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True

    def run(
        self, feeds: Mapping[str, np.ndarray], tick: Tick = lambda: None
    ) -> dict[str, np.ndarray]:
        with self.evaluating():
            return execute(self, feeds, self.signature.result_wires, tick)
