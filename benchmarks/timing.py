"""The time and the peak memory of a whole command, and the median times of jobs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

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
