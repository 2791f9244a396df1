"""Progress on stderr: messages through the `zoo` logger, bars through tqdm."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger("zoo")

_PATIENCE = 0.2  # seconds


def progress(title: str, total: int, unit: str = "step", initial: int = 0) -> tqdm[Any]:
    """A bar that shows only once the work has proved long. `TQDM_DISABLE=1` hides it.

    Args:
        title: Of the bar.
        total: How many units there are.
        unit: What is counted.
        initial: How many are done already.

    Example:
        with progress("Encoding", 100, "picture") as bar:
            bar.update()
    """
    from tqdm import tqdm

    watched = sys.stderr is not None and sys.stderr.isatty()
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        initial=initial,
        delay=1 if watched else 3,
        mininterval=0.1 if watched else 10,
        leave=not watched,
    )


@contextmanager
def ticking(title: str, total: int, unit: str = "step") -> Iterator[Callable[[], None]]:
    """A function to call after each step. Work that ends quickly never pays for making a bar."""
    due, lock = time.monotonic() + _PATIENCE, threading.Lock()
    bar: tqdm[Any] | None = None
    done = 0

    def tick() -> None:
        nonlocal bar, done
        with lock:
            done += 1
            if bar is not None:
                bar.update()
            elif time.monotonic() > due:
                bar = progress(title, total, unit, done)

    try:
        yield tick
    finally:
        if bar is not None:
            bar.close()
