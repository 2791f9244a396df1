"""How far a bundle may be from PyTorch."""

from zoo.plugin.exporter import ExportJob, Parity, Placement

_TOLERANCES = {"fp32": 2e-3, "fp16": 0.02, "int8": 0.05}  # the first is a quarter of a level


def promised(job: ExportJob) -> Parity:
    """On any device: a report that has no cases yet."""
    exact = job.precision == "fp32" and job.tolerance is None
    tolerance = job.tolerance or _TOLERANCES[job.precision]
    return Parity(Placement().provider, tolerance, [], "peak" if exact else "rms")


def checked(job: ExportJob) -> list[Parity]:
    """At export. A float32 graph's tolerance is for a runtime's bf16, and excuses no fault."""
    strict = Parity(Placement().provider, _TOLERANCES["fp32"], [])
    return [strict, promised(job)] if job.precision == "fp32" and job.tolerance else [promised(job)]
