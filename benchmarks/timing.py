"""The time and the peak memory of a whole command, and the median times of jobs."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

ZOO = str(Path(sys.executable).with_name("zoo"))

_TURN = 0.15  # seconds of calls that a job gets in a round
_PAUSE = 0.05  # for the last job's threads to stop spinning

Job = Callable[[], object]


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


def medians(jobs: Mapping[str, Job], rounds: int) -> dict[str, float]:
    """In ms, of jobs that have run before. They take turns, so that a drift meets all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(_PAUSE)
            end = time.perf_counter() + _TURN
            while (start := time.perf_counter()) < end:
                job()
                times[name].append(time.perf_counter() - start)
    return {name: 1000 * statistics.median(seconds) for name, seconds in times.items()}
