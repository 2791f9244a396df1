"""The time and the peak memory of a whole command."""

import os
import subprocess
import sys
import time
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
