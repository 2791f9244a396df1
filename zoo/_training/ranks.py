"""What the processes of one run share. With one process, each function is the identity."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch import distributed as dist

from zoo._utils.launcher import Place, launched_place

_BUCKET = 2**24  # numbers sent at once

_common = torch.Generator()  # the stream that a lone process would have


def place() -> Place:
    """Among the processes that train together, which a launcher's others may not."""
    return launched_place() if dist.is_available() and dist.is_initialized() else Place()


def seed_step(seed: int, step: int) -> None:
    """Give torch a stream of this process's own, and `common_draw` one that all have."""
    rank, count, _, _ = place()
    own, common = (
        int(np.random.SeedSequence([seed, *key]).generate_state(1)[0])
        for key in ([step] if count == 1 else [step, rank + 1], [step])
    )
    torch.manual_seed(own)
    _common.manual_seed(common)


def common_draw(draw: Callable[[], Tensor]) -> Tensor:
    """Random numbers on the CPU that every process gets alike.

    Example:
        order = common_draw(lambda: torch.randperm(256))
    """
    if place().processes == 1:
        return draw()
    with torch.random.fork_rng([]):
        torch.set_rng_state(_common.get_state())
        drawn = draw()
        _common.set_state(torch.get_rng_state())
    return drawn


def item_draw(draw: Callable[[int], Tensor], items: int) -> Tensor:
    """This process's rows of `draw(rows)`, so that a batch is the same however it is shared out.

    Example:
        noise = item_draw(lambda rows: torch.randn(rows, 100), len(indices))
    """
    rank, count, _, _ = place()
    return common_draw(lambda: draw(items * count))[rank * items : (rank + 1) * items]


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        parts = [x.new_empty(x.shape) for _ in range(place().processes)]
        dist.all_gather(parts, x.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        rank, count, _, _ = place()
        total = gradient.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total.chunk(count)[rank]


def gathered(x: Tensor) -> Tensor:
    """Every process's rows of one shape, in order of rank. Gradients go back to their owners.

    Example:
        scores = gathered(pictures) @ gathered(texts).T
    """
    return x if place().processes == 1 else _Gather.apply(x)


def buckets(tensors: Iterable[Tensor], most: int = _BUCKET) -> Iterator[list[Tensor]]:
    bucket: list[Tensor] = []
    size = 0
    for tensor in tensors:
        if bucket and (size + tensor.numel() > most or tensor.dtype != bucket[0].dtype):
            yield bucket
            bucket, size = [], 0
        bucket.append(tensor)
        size += tensor.numel()
    yield from [bucket] if bucket else []


@torch.no_grad()
def spread(flat: Tensor, tensors: list[Tensor]) -> None:
    """Copy `flat` back into the tensors that it was joined from."""
    for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(part.view(tensor.shape))


@torch.no_grad()
def _exchange(tensors: Iterable[Tensor], send: Callable[[Tensor], object]) -> None:
    for bucket in buckets(tensors) if place().processes > 1 else ():
        flat = torch.cat([tensor.flatten() for tensor in bucket])
        send(flat)
        spread(flat, bucket)


def average(tensors: Iterable[Tensor]) -> None:
    _exchange(tensors, lambda flat: dist.all_reduce(flat.div_(place().processes)))


def copy_from_first(tensors: Iterable[Tensor]) -> None:
    _exchange(tensors, lambda flat: dist.broadcast(flat, 0))
