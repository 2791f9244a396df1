"""A program: a signature, and the PyTorch stages that compute it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zoo._inference.parity import parity_errors
from zoo._signature.inputs import BATCH
from zoo._signature.options import Value
from zoo._signature.outputs import ImageOutput
from zoo._signature.signature import Signature
from zoo._signature.stages import StageSpec, Tick, check_stages, execute
from zoo._utils.errors import ZooError

_ROUNDING = 2e-3  # by which the size of a batch may change an item's result


class Stage:
    """A module with no randomness, whose arguments and results are named tensors.

    It returns a tensor, a tuple of them in the order of `outputs`, or a mapping by their names.

    Args:
        name: Of letters, digits and underscores.
        module: It must mix no items of its batch, and turn no dynamic size into a number.
        inputs: Tensors of the signature, or that earlier stages wrote.
        outputs: What it writes.
        repeat: An integer graph option: it runs that many times. It may then read `step`, the
            iteration as int64 [1], and must read every tensor that it writes.

    Example:
        Stage("classify", network, ["pixels"], ["probabilities", "logits"])
    """

    def __init__(
        self,
        name: str,
        module: nn.Module,
        inputs: Sequence[str],
        outputs: Sequence[str],
        repeat: str | None = None,
    ) -> None:
        if not isinstance(module, nn.Module):
            raise ZooError(f"Stage {name!r} needs a torch.nn.Module, not {_kind(module)}.")
        self.module = module
        self.spec = StageSpec(name, tuple(inputs), tuple(outputs), repeat)


def devices_of(module: nn.Module) -> set[torch.device]:
    return {tensor.device for tensor in chain(module.parameters(), module.buffers())}


def _kind(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


class _InOrder(nn.Module):
    """A stage's module, giving exactly one tensor for each of its outputs, in their order."""

    def __init__(self, stage: Stage) -> None:
        super().__init__()
        self.stage, self._spec = stage.module, stage.spec

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        results: Any = self.stage(*tensors)
        names = self._spec.outputs
        if set(names) <= set(getattr(results, "_fields", ())):  # a named tuple
            results = results._asdict()
        if isinstance(results, Mapping):
            if any(name not in results for name in names):
                raise self._refusal(f"a dict of {list(results)}")
            results = [results[name] for name in names]
        elif not isinstance(results, tuple | list):
            results = [results]
        for result in results:
            if not isinstance(result, Tensor):
                raise self._refusal(_kind(result))
        if len(results) != len(names):
            raise self._refusal(f"{len(results)}")
        return tuple(results)

    def _refusal(self, found: str) -> ZooError:
        return ZooError(
            f"Stage {self._spec.name!r} must return one tensor for each of "
            f"{list(self._spec.outputs)}, in that order or in a dict, but it returns {found}."
        )


def _unlike_pair(signature: Signature, options: Mapping[str, Value]) -> dict[str, np.ndarray]:
    """Feeds for two items. Random ones would share their mean and range, so one is made fainter."""
    kind = signature.input
    feeds = kind.example(np.random.RandomState(0), lambda axis: 2 if axis == BATCH else 6)
    for name, spec in kind.tensors().items():
        if spec.dtype != "int64":  # which are ids and counts
            feeds[name][1] = feeds[name][1] / 3 + feeds[name].max() / 6
    return feeds | signature.host_feeds(0, range(2), options)


class _ToBytes(nn.Module):
    def forward(self, pixels: Tensor) -> Tensor:
        if pixels.ndim != 4:
            raise ZooError(f"A stage must return pictures as [N, C, H, W], not {pixels.ndim} axes.")
        return (pixels * 127.5 + 128).clamp(0, 255).permute(0, 2, 3, 1).to(torch.uint8)


class Program:
    """A plugin's stages, then the core's own that round pictures. Also the PyTorch back end.

    With `autocast`, layers compute in that type. What passes between stages stays float32.
    """

    def __init__(
        self,
        signature: Signature,
        stages: Sequence[Stage],
        device: torch.device,
        autocast: torch.dtype | None = None,
    ) -> None:
        stages = list(stages) if isinstance(stages, Iterable) else []
        if not stages or not all(isinstance(stage, Stage) for stage in stages):
            raise ZooError("The plugin's zoo_export must return a list of Stage objects.")
        rounding = [
            Stage(f"round_{output.name}", _ToBytes(), [output.source], [output.name])
            for output in signature.outputs
            if isinstance(output, ImageOutput)
        ]
        every = [*stages, *rounding]
        self.signature = signature
        self.device, self._autocast = device, autocast
        self.stages: Sequence[StageSpec] = [stage.spec for stage in every]
        self.modules = {stage.spec.name: _InOrder(stage) for stage in every}
        for module in self.modules.values():
            # Even a move to the same place rewrites weights that another thread may be reading.
            if devices_of(module) - {device}:
                module.to(device)
        try:
            check_stages(signature, self.stages)
        except ValueError as error:
            raise ZooError(f"The plugin's program does not connect: {error}.") from error

    def upload(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self.device)

    def download(self, tensor: Tensor) -> np.ndarray:
        try:
            return tensor.contiguous().numpy(force=True)
        except TypeError as error:
            raise ZooError(f"A stage returns a tensor that NumPy cannot hold: {error}") from error

    def call(self, stage: StageSpec, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        with torch.no_grad():
            results: Sequence[Tensor] = self.modules[stage.name](*tensors)
        if self._autocast:
            return [x.float() if x.dtype == self._autocast else x for x in results]
        return results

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
        self, feeds: Mapping[str, np.ndarray], tick: Tick = lambda: None, wanted: Sequence[str] = ()
    ) -> dict[str, np.ndarray]:
        lower = self._autocast and torch.autocast(self.device.type, self._autocast)
        with self.evaluating(), lower or nullcontext():
            tensors = execute(self, feeds, wanted or self.signature.result_tensors, tick)
        count = len(feeds[self.signature.input.name])
        for name, array in tensors.items():
            if array.shape[:1] != (count,):
                raise ZooError(
                    f"A stage returns {name} as {list(array.shape)} for a batch of {count}. "
                    "Its first axis must be the batch."
                )
        return tensors

    def require_independent_items(self, options: Mapping[str, Value]) -> None:
        """Raise if an item's result depends on the others in its batch."""
        feeds = _unlike_pair(self.signature, options)
        self.require_alike_alone(feeds, self.run(feeds), [0, 1])

    def require_alike_alone(
        self,
        feeds: Mapping[str, np.ndarray],
        together: Mapping[str, np.ndarray],
        items: Sequence[int],
    ) -> None:
        """Raise unless each of these items of `feeds` gives alone what it gave `together`."""
        for item in (slice(index, index + 1) for index in items):
            alone = self.run({name: x[item] if x.ndim else x for name, x in feeds.items()})
            expected = {name: array[item] for name, array in together.items()}
            try:
                parity_errors("an item alone", self.signature, alone, expected, _ROUNDING)
            except ZooError as error:
                again = self.run(feeds)
                if not all(np.allclose(again[name], together[name], 1e-4) for name in again):
                    return  # it is random or gives NaN, which other checks name
                raise ZooError(
                    f"The model mixes the items of its batch: {error}. Look "
                    "for a mean, a norm or a softmax that takes in the first axis."
                ) from error
