"""The time and the peak memory of a whole command, and the median times of jobs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import zoo

ZOO = str(Path(sys.executable).with_name("zoo"))


def measure(*command: object) -> tuple[float, float]:
    """Seconds, and the peak resident size in GB, which counts memory-mapped files."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        errors = child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(errors)
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def medians(jobs: dict[str, Callable[[], object]], rounds: int) -> None:
    """Interleaved, so that a drift of the machine meets all alike. The first round warms up."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    for name, seconds in times.items():
        print(f"  {name:<28}{statistics.median(seconds[1:]) * 1000:8.0f} ms", flush=True)


def both_forms(name: str, bundle: Path) -> dict[str, zoo.Model]:
    """A model, or a preset with random weights, and its bundle."""
    model = (zoo.load if zoo.list_models(name) else zoo.build)(name, device="cpu")
    return {"bundle": zoo.load(zoo.export(model, bundle), device="cpu"), "PyTorch": model}


def time_run(name: str, bundle: Path, inputs: list[object]) -> None:
    """`zoo run` in new processes, on a model and on its bundle."""
    call = [*inputs, "--device", "cpu", "-o", bundle.with_name("out.png")]
    forms = {"bundle": bundle, "PyTorch": name}
    medians(
        {form: lambda m=model: measure(ZOO, "run", m, *call) for form, model in forms.items()}, 3
    )
