"""A loaded model: users' values in, a result out, on whichever back end."""

from __future__ import annotations

import operator
import os
import re
import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from zoo._formats.folder import About
from zoo._signature.encoded import Encoded
from zoo._signature.options import Value
from zoo._signature.signature import Signature, narrowed, select
from zoo._signature.stages import StageSpec, Tick, needed
from zoo._utils.errors import ZooError, expected_failures, unknown
from zoo._utils.launcher import launched_place
from zoo._utils.progress import ticking

if TYPE_CHECKING:
    import numpy as np

    from zoo._inference.result import Result

CPUS = ("cpu", "openvino")  # the devices that are no GPU

_GPU_BATCHES = 4  # a signature's batch suits a CPU's cache, and a GPU wants more at once
_NOT_FINITE = ". Its weights are damaged, or an input or option is extreme."


class Runner(Protocol):
    stages: Sequence[StageSpec]

    def run(
        self, feeds: Mapping[str, np.ndarray], tick: Tick = ..., wanted: Sequence[str] = ...
    ) -> dict[str, np.ndarray]:
        """One batch's result tensors, or the `wanted` ones. `tick` follows each run of a stage."""


def parse_device(device: str) -> tuple[str, int]:
    """The kind of device, and the GPU's index: by default, this process's under a launcher."""
    match = re.fullmatch(r"auto|cpu|openvino|webgpu|(?:cuda|tensorrt)(?::(\d{1,4}))?", str(device))
    if not match:
        raise unknown("device", device, ["auto", *CPUS, "cuda", "cuda:N", "tensorrt", "webgpu"])
    return match[0].partition(":")[0], int(match[1] or launched_place().local_rank)


def check_seed(seed: Any) -> int:
    if seed is None:
        return secrets.randbelow(2**32)
    if not hasattr(seed, "__index__") or not 0 <= seed < 2**32:
        raise ZooError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
    return operator.index(seed)


class Model(ABC):
    """What `zoo.load` and `zoo.build` return. Call it, from as many threads as you like.

    Example:
        result = zoo.load("dit-fashion")(["sneaker", "bag"], seed=0, steps=10)
    """

    def __init__(self, about: About, max_batch: int | None) -> None:
        self.about = about
        self.max_batch = max_batch

    @property
    @abstractmethod
    def device(self) -> str:
        """Where the model runs."""

    @property
    @abstractmethod
    def module(self) -> Any:
        """The `torch.nn.Module`."""

    @abstractmethod
    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the module, as it is now, to a new model folder."""

    @abstractmethod
    def describe(self, chosen: Mapping[str, Value]) -> Signature:
        """The signature under these export options."""

    @abstractmethod
    def runner(self, signature: Signature, options: Mapping[str, Value]) -> Runner:
        """The back end under these options."""

    def lanes(self, runner: Runner, count: int) -> tuple[Runner, int]:
        """The back end for so many items, and how many batches it should get side by side."""
        return runner, 1

    @property
    def signature(self) -> Signature:
        """The inputs, options and outputs, under the default options."""
        return self.describe({})

    def __repr__(self) -> str:
        return f"<zoo.Model {self.about.architecture} on {self.device}>"

    def run_items(
        self, inputs: Any, numbers: Sequence[int], seed: int, options: Mapping[str, Value]
    ) -> Result:
        """A part of a longer call: these inputs, with the noise of the items of these numbers."""
        encoded = replace(Encoded.of(self.signature.input, inputs), numbers=numbers)
        return self(encoded, seed=seed, **options)

    @expected_failures()
    def __call__(self, inputs: Any, *, seed: int | None = None, **given: Any) -> Result:
        """Run the model.

        Args:
            inputs: One item, or a sequence of them.
            seed: Of the noise. By default, one is drawn, and the result has it.
            given: Options, or noise to use as it is. Also `outputs`, the names of those that you
                want: the stages that only others need are skipped.
        """
        from zoo._inference.result import Result

        signature = select(self.describe, given)
        signature = narrowed(signature, given)
        supplied = [(noise, given.pop(noise.name, None)) for noise in signature.noise]
        for noise, value in supplied:
            given |= {k: size for k, size in noise.implied(value).items() if given.get(k) is None}
        options = signature.values(given)
        seed = check_seed(seed)
        encoded = Encoded.of(signature.input, inputs)
        count = len(encoded.names)
        numbers = encoded.numbers or range(count)
        noises = {n.name: n.check(v, count, options) for n, v in supplied if v is not None}
        arrays = self.compute(signature, encoded, [(seed, n) for n in numbers], options, noises)
        drawn = any(value is None for _, value in supplied)
        return Result(signature, encoded, arrays, seed if drawn else None, options)

    def compute(
        self,
        signature: Signature,
        encoded: Encoded,
        streams: Sequence[tuple[int, int]],
        options: Mapping[str, Value],
        noises: Mapping[str, np.ndarray],
    ) -> list[np.ndarray]:
        """A column for each output. `streams` has each item's seed and number, for its noise."""
        from zoo._inference.batching import joined
        from zoo._inference.lanes import in_lanes
        from zoo._inference.parity import require_finite

        count, wanted = len(encoded.names), signature.result_tensors
        runner, lanes = self.lanes(self.runner(signature, options), count)
        iterations = [stage.iterations(options) for stage in needed(runner.stages, wanted)]
        usual = self._usual_batch(signature, max(iterations, default=1))
        size = self.max_batch // lanes if self.max_batch else usual
        batches = encoded.batches(signature.input, min(size, -(-count // lanes)))

        def run(items: list[int]) -> list[np.ndarray]:
            feeds = signature.stream_feeds([streams[item] for item in items], options)
            feeds |= {name: array[items] for name, array in noises.items()}
            feeds |= encoded.batch(signature.input, items)
            tensors = runner.run(feeds, tick, wanted)
            require_finite("The model", tensors, _NOT_FINITE)
            return [tensors[output.name] for output in signature.outputs]

        with ticking("Running", sum(iterations) * len(batches)) as tick:
            parts = in_lanes(run, batches, lanes) if lanes > 1 else list(map(run, batches))
        return [
            joined(output, pieces, batches, signature.input, encoded)
            for output, *pieces in zip(signature.outputs, *parts, strict=True)
        ]

    def _usual_batch(self, signature: Signature, iterations: int) -> int:
        most = signature.max_batch
        if signature.max_item_steps:
            most = min(most, max(1, signature.max_item_steps // max(iterations, 1)))
        return most * (1 if self.device in CPUS else _GPU_BATCHES)
