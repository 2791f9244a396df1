"""Ctrl-C and SIGTERM as a request to stop after the step, so that no work is lost."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """A second signal takes its usual course."""
    asked = threading.Event()
    main = threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in _SIGNALS if main}
    usual = {n: handler for n, handler in usual.items() if handler not in (None, signal.SIG_IGN)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def request(*_: object) -> None:
        asked.set()
        restore()

    for number in usual:
        signal.signal(number, request)
    try:
        yield asked
    finally:
        restore()
