"""Averaging gradients among processes while the backward pass still goes on."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist

from zoo._training import ranks

_BUCKET = 2**22  # numbers in a message


class _Sender:
    """Sends the last layers' gradients first, in buckets that are the same in every process."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._waiting = deque(ranks.buckets(reversed(weights), _BUCKET))
        self._ready: set[Tensor] = set()
        self._sent: list[tuple[list[Tensor], Tensor, Any]] = []

    def take(self, weight: Tensor) -> None:
        self._ready.add(weight)
        while self._waiting and self._ready.issuperset(self._waiting[0]):
            self._send()

    def _send(self) -> None:
        if gradients := [w.grad for w in self._waiting.popleft() if w.grad is not None]:
            flat = torch.cat([x.flatten() for x in gradients]).div_(ranks.place().processes)
            self._sent.append((gradients, flat, dist.all_reduce(flat, async_op=True)))

    def finish(self) -> None:
        while self._waiting:  # behind a weight that the loss did not reach
            self._send()
        for gradients, flat, work in self._sent:
            work.wait()
            ranks.spread(flat, gradients)


@contextmanager
def averaged(network: nn.Module) -> Iterator[None]:
    """After the block's one backward pass, each gradient of `network` is the processes' mean."""
    shared = network.parameters() if ranks.place().processes > 1 else ()
    weights: list[Tensor] = [weight for weight in shared if weight.requires_grad]
    sender = _Sender(weights)
    with ExitStack() as hooks:
        for weight in weights:
            hooks.enter_context(weight.register_post_accumulate_grad_hook(sender.take))
        yield
    sender.finish()
