"""The inputs that a bundle is checked and calibrated on, and PyTorch's answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from zoo.plugin import Option, Value, ZooError, progress
from zoo.plugin.exporter import BATCH, ExportJob, require_finite
from zoo_onnx.trace import TRACED_SIZE

Arrays = Mapping[str, np.ndarray]

_LARGE_PRODUCT = 10**8  # multiplications
_MOST_SAMPLES = 128
_WEIGHTS_TIMES_SAMPLES = 2**28  # so that a trial of a large model takes seconds


@dataclass(frozen=True)
class Case:
    axes: dict[str, int]
    options: dict[str, Value]
    feeds: Arrays
    expected: Arrays

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except ZooError as error:
            where = ", ".join(f"{k} {value}" for k, value in (self.axes | self.options).items())
            raise ZooError(f"Export failed: {error} ({where}).") from error


class _FastProducts(TorchFunctionMode):
    """Large linear layers in oneDNN. PyTorch's default is a third as fast on AMD processors."""

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is F.linear and not kwargs and args[0].dtype == torch.float32:
            x, weight, *bias = args
            if x.numel() * len(weight) > _LARGE_PRODUCT and torch.backends.mkldnn.is_available():
                return F.linear(x.to_mkldnn(), weight, *bias).to_dense()
        return func(*args, **(kwargs or {}))


def _probe(option: Option, which: int) -> Value:
    if option.frozen or isinstance(option.default, str):
        return option.default
    if option.probes:
        return option.probes[which]
    low, high = option.bounds
    default = option.default
    near = (1, -1, 2, -2) if isinstance(default, int) else (0.5, -0.5, 0.01, -0.01)
    values = [v for v in (default + d for d in (0, *near)) if low <= v <= high and v != TRACED_SIZE]
    return [*values, default, default][which]


def _feeds(
    job: ExportJob, seed: int, items: Sequence[int], options: Mapping[str, Value]
) -> tuple[dict[str, int], Arrays]:
    """Random inputs, or these of the job's samples; and the size of each named axis."""
    signature, axes = job.program.signature, {BATCH: len(items)}

    def size(axis: str) -> int:
        return axes.setdefault(axis, 4 + 3 * seed + len(axes))

    if job.samples is None:
        feeds = signature.input.example(np.random.RandomState(seed + 1), size)
    else:
        feeds = {name: array.take(items, 0, mode="wrap") for name, array in job.samples.items()}
    for name, spec in signature.input.tensors().items():  # a kind may choose other sizes
        sizes = zip(spec.shape, feeds[name].shape, strict=True)
        axes |= {axis: size for axis, size in sizes if isinstance(axis, str)}
    return axes, feeds | signature.host_feeds(seed, range(len(items)), options)


def without_samples(job: ExportJob) -> ExportJob | None:
    """The job as if the user had given no samples. None if they gave none."""
    return None if job.samples is job.examples else replace(job, samples=job.examples)


def check_independence(job: ExportJob, several: Case) -> None:
    """Parity cannot show that items mix, since the graphs then mix them as PyTorch does."""
    program, specs = job.program, job.program.signature.input.tensors().values()
    with _FastProducts():
        if all(spec.dtype == "int64" for spec in specs):  # ids are as unlike as they can be
            program.require_alike_alone(several.feeds, several.expected, [1])
        else:
            options = {option.name: _probe(option, 1) for option in program.signature.options}
            program.require_independent_items(options)


def calibration_feeds(job: ExportJob) -> Arrays:
    """Other inputs than the cases', where the samples are enough, and other noise."""
    program = job.program
    weights = sum(w.numel() for module in program.modules.values() for w in module.parameters())
    count = min(
        _MOST_SAMPLES, 16 * program.signature.max_batch, _WEIGHTS_TIMES_SAMPLES // (weights or 1)
    )
    options = {option.name: _probe(option, 0) for option in program.signature.options}
    for name in filter(None, (noise.scale for noise in program.signature.noise)):
        option = next(option for option in program.signature.options if option.name == name)
        options[name] = max(_probe(option, 0), _probe(option, 1))  # so that its ranges hold both
    given = count if job.samples is None else len(next(iter(job.samples.values())))
    usable = given - 4 if given >= 8 else given
    return _feeds(job, 2, [item % max(usable, 1) for item in range(max(count, 2))], options)[1]


def case(job: ExportJob, which: int) -> Case:
    """Batch 1 or 3. Every other axis and option differs between the two, and from the trace."""
    program, signature = job.program, job.program.signature
    options = {option.name: _probe(option, which) for option in signature.options}
    axes, feeds = _feeds(job, which, ([-1], [-2, -3, -4])[which], options)
    iterations = sum(stage.iterations(options) for stage in program.stages)
    with progress("PyTorch", iterations) as bar, _FastProducts():
        expected = program.run(feeds, bar.update)
    free = {option.name: options[option.name] for option in signature.options if not option.frozen}
    made = Case(axes, free, feeds, expected)
    with made.blamed():
        for output in signature.outputs:
            found, shape = expected[output.name].shape, (axes[BATCH], *output.shape)
            if len(found) != len(shape) or any(
                size != ((axes | options).get(axis, size) if isinstance(axis, str) else axis)
                for axis, size in zip(shape, found, strict=True)
            ):
                raise ZooError(f"{output.name} has shape {found}, not {shape}")
        require_finite("PyTorch", expected)
    return made
