"""What a plugin tells the trainer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

Batch = Mapping[str, Tensor]


@dataclass(frozen=True)
class Objective:
    """One update in each step. A GAN has two.

    `loss` is given `network` as the trainer wrapped it, and a batch with its "step" added.
    It returns named scalars, whose sum is minimised. The trainer's schedule scales each
    optimiser's own learning rate.
    """

    network: nn.Module
    loss: Callable[[nn.Module, Batch], Mapping[str, Tensor]]
    optimizers: Sequence[Optimizer]
    compilable: bool = True  # not if the loss takes a gradient of its own, as a penalty does


@dataclass(frozen=True)
class Pretraining:
    """Steps of another objective, ahead of the run's own. `rate` scales its rate at each step."""

    objective: Objective
    steps: int
    batch_size: int
    rate: Callable[[int], float]


@dataclass(frozen=True)
class Recipe:
    """A training run's parts. Draw all randomness from torch, which each step seeds anew.

    Example:
        Recipe(config, module, [objective], len(paths), batch, fingerprint, preview=[0, 1])
    """

    config: Any  # of the finished model; it may differ from the preset's, as by the data's labels
    module: nn.Module  # the moving average of this becomes the model
    objectives: Sequence[Objective]
    size: int  # of the data set
    batch: Callable[[Sequence[int]], Batch]
    fingerprint: str  # of the data, so that a run resumes on no other
    preview: Sequence[Any]  # the inputs of the sample pictures
    pretraining: Pretraining | None = None
    frozen: Sequence[nn.Module] = ()  # others that the losses call, to run in the same precision

    # For speed on a GPU.
    prefetch: bool = False  # `batch` leaves the GPU alone, so worker processes may call it
    replayable: bool = False  # all batches have one shape, and no loss reads a tensor on the host

    @property
    def lead(self) -> int:
        """How many steps come before the run's own."""
        return self.pretraining.steps if self.pretraining else 0
