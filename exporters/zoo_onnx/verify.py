"""The saved graphs against PyTorch, on inputs that were not traced."""

import math
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from zoo.plugin import Signature, ZooError, log
from zoo.plugin.exporter import (
    PIPELINE,
    ExportJob,
    Parity,
    ParityCase,
    Placement,
    Session,
    StageRunner,
    StageSpec,
    parity_errors,
    stage_file,
)
from zoo_onnx.cases import Arrays, Case
from zoo_onnx.graphs import Written
from zoo_onnx.limits import checked, promised

_MARGIN = 2  # of a known answer's tolerance over its error here, for other hardware

_Errors = list[dict[str, float]]  # for each case, by output


def _check(
    who: str, run: Callable[[Arrays], Arrays], job: ExportJob, cases: Sequence[Case]
) -> _Errors:
    reports, signature = [], job.program.signature
    for case in cases:
        with case.blamed():
            both = run(case.feeds), case.expected
            errors = [
                parity_errors(who, signature, *both, x.tolerance, x.measure) for x in checked(job)
            ]
        reports.append(errors[-1])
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


def _check_pipeline(job: ExportJob, path: Path, cases: Sequence[Case]) -> _Errors:
    session = Session(path, Placement())

    def run(feeds: Arrays) -> Arrays:
        return dict(zip(session.outputs, session(feeds), strict=True))

    _check_guards(session, job.program.signature, cases[0])
    return _check(PIPELINE, run, job, cases)


class _Remembering(StageRunner):
    """It keeps what each stage gave, so that one with another graph in its place runs alone."""

    def __init__(self, job: ExportJob, folder: Path, twins: Sequence[str]) -> None:
        self._known: dict[object, list[np.ndarray]] = {}
        super().__init__(folder, job.program.signature, job.program.stages, twins=twins)

    def call(self, stage: StageSpec, tensors: Sequence[np.ndarray]) -> list[np.ndarray]:
        key = self.sessions[stage].name, *((x.shape, zlib.crc32(x.copy().data)) for x in tensors)
        if key not in self._known:
            self._known[key] = super().call(stage, tensors)
        return self._known[key]


def _check_stages(
    job: ExportJob, folder: Path, twins: Sequence[str], cases: Sequence[Case]
) -> list[_Errors]:
    """With the twins; and then without, if a CPU can run the stages' own graphs."""
    runner = _Remembering(job, folder, twins)
    reports = [_check("the run in stages", runner.run, job, cases)]
    if twins and job.target != "cuda":
        for stage in (stage for stage in runner.stages if stage.name in twins):
            runner.sessions[stage] = runner.open(folder / stage_file(stage), stage)
        reports.append(_check("the run in portable stages", runner.run, job, cases))
    return reports


def known_answer_tolerance(
    job: ExportJob, folder: Path, written: Written, case: Case
) -> float | None:
    """For a made-up input, where the precision was fitted to samples that may be unlike it.

    None if the samples' tolerance will do.
    """
    signature, allowed = job.program.signature, promised(job)
    with case.blamed():
        found = StageRunner(folder, signature, job.program.stages, twins=written.twins).run(
            case.feeds
        )
        errors = parity_errors(
            "the known answer", signature, found, case.expected, math.inf, allowed.measure
        )
    needed = _MARGIN * max(errors.values())
    return needed if needed > allowed.tolerance else None


def verify(job: ExportJob, folder: Path, written: Written, cases: Sequence[Case]) -> Parity:
    """One form of the graphs in `folder` is in memory at a time."""
    log.info("Checking %s", written.pipeline)
    whole = _check_pipeline(job, folder / written.pipeline, cases)
    log.info("Checking the stages")
    staged = _check_stages(job, folder, written.twins, cases)
    reports = [
        ParityCase(
            case.axes, case.options, {name: max(x[name] for x in forms) for name in forms[0]}
        )
        for case, *forms in zip(cases, whole, *staged, strict=True)
    ]
    return msgspec.structs.replace(promised(job), cases=reports)
