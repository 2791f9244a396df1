"""The saved graphs against PyTorch, on inputs that were not traced."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.plugin import (
    BATCH,
    PIPELINE,
    Option,
    Parity,
    ParityCase,
    Placement,
    Program,
    Session,
    Signature,
    StageRunner,
    Value,
    ZooError,
    log,
    parity_errors,
    progress,
    require_finite,
)
from zoo_onnx.trace import TRACED_SIZE

TOLERANCE = 2e-3  # of a picture's range, a quarter of a level

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    axes: dict[str, int]
    options: dict[str, Value]
    feeds: Arrays
    expected: Arrays

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in (self.axes | self.options).items())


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


def _case(program: Program, which: int) -> Case:
    """Batch 1 or 3. Every other axis and option differs between the two, and from the trace."""
    signature = program.signature
    options = {option.name: _probe(option, which) for option in signature.options}
    axes = {BATCH: (1, 3)[which]}

    def size(axis: str) -> int:
        return axes.setdefault(axis, 4 + 3 * which + len(axes))

    feeds = signature.input.example(np.random.RandomState(which + 1), size)
    feeds |= signature.host_feeds(which, range(axes[BATCH]), options)
    turns = sum(stage.turns(options) for stage in program.stages)
    with progress("PyTorch", turns) as bar:
        expected = program.run(feeds, bar.update)
    free = {option.name: options[option.name] for option in signature.options if not option.frozen}
    case = Case(axes, free, feeds, expected)
    for output in signature.outputs:
        found = expected[output.name].shape
        sizes = axes | options
        shape = (axes[BATCH], *output.shape)
        if len(found) != len(shape) or any(
            size != (sizes.get(axis, size) if isinstance(axis, str) else axis)
            for axis, size in zip(shape, found, strict=True)
        ):
            raise ZooError(f"Export failed: {output.name} has shape {found}, not {shape} ({case}).")
    with _failing_at(case):
        require_finite("PyTorch", expected)
    return case


@contextmanager
def _failing_at(case: Case) -> Iterator[None]:
    try:
        yield
    except ZooError as error:
        raise ZooError(f"Export failed: {error} ({case}).") from error


def _check(
    who: str, run: Callable[[Arrays], Arrays], signature: Signature, cases: Sequence[Case]
) -> list[dict[str, float]]:
    reports = []
    for case in cases:
        with _failing_at(case):
            reports.append(parity_errors(who, signature, run(case.feeds), case.expected, TOLERANCE))
    return reports


def _check_guards(session: Session, signature: Signature, case: Case) -> None:
    """A runtime's optimiser can remove a guard, so try each."""
    for name, spec in signature.tensors().items():
        if name in session.inputs and spec.bounds and math.isfinite(spec.bounds[0]):
            below = np.full_like(case.feeds[name], spec.bounds[0] - 1)
            try:
                session({**case.feeds, name: below})
            except ZooError:
                continue
            raise ZooError(f"Export failed: {PIPELINE} accepts {name} out of range.")


def _check_pipeline(
    folder: Path, signature: Signature, cases: Sequence[Case]
) -> list[dict[str, float]]:
    session = Session(folder / PIPELINE, Placement())

    def run(feeds: Arrays) -> Arrays:
        return dict(zip(session.outputs, session(feeds), strict=True))

    _check_guards(session, signature, cases[0])
    return _check(PIPELINE, run, signature, cases)


def verify(program: Program, folder: Path) -> tuple[Parity, Case]:
    """The report, and the first case as the known answer. One form is in memory at a time."""
    signature = program.signature
    log.info("Computing PyTorch's answers")
    cases = [_case(program, which) for which in (0, 1)]
    log.info("Checking %s", PIPELINE)
    whole = _check_pipeline(folder, signature, cases)
    log.info("Checking the stages")
    staged = _check(
        "the run in stages", StageRunner(folder, signature, program.stages).run, signature, cases
    )
    reports = [
        ParityCase(case.axes, case.options, {name: max(one[name], other[name]) for name in one})
        for case, one, other in zip(cases, whole, staged, strict=True)
    ]
    return Parity(Placement().provider, TOLERANCE, reports), cases[0]
