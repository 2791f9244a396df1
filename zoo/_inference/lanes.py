"""Working through batches on several threads, the caller's among them."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import Empty, SimpleQueue

_helpers = ThreadPoolExecutor(1024, "zoo-lane")  # which start when first needed, and then stay


def in_lanes[Batch, Part](
    run: Callable[[Batch], Part], batches: Sequence[Batch], lanes: int
) -> list[Part]:
    """`run` of each batch, in order. After a failure, or Ctrl-C, no further one is begun."""
    waiting: SimpleQueue[int] = SimpleQueue()
    for index in range(len(batches)):
        waiting.put(index)
    parts: dict[int, Part] = {}
    stopped = False

    def work() -> None:
        nonlocal stopped
        try:
            while not stopped:
                index = waiting.get_nowait()
                parts[index] = run(batches[index])
        except Empty:
            pass
        finally:
            stopped = True

    others = [_helpers.submit(work) for _ in range(lanes - 1)]
    work()
    for other in others:
        if not other.cancel():
            other.result()
    return [parts[index] for index in range(len(batches))]
