"""The training loop. Step n depends only on the seed, n and the checkpointed state."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from zoo._plugins.architecture import Training
from zoo._training import checkpoint, ranks
from zoo._training.board import Board
from zoo._training.checkpoint import RunState
from zoo._training.gradients import averaged
from zoo._training.precision import chosen_precision
from zoo._training.prefetch import prefetched
from zoo._training.recipe import Batch, Recipe
from zoo._training.replay import Losses, Replay
from zoo._training.stopping import stop_requests
from zoo._utils.errors import ZooError
from zoo._utils.progress import log, progress

_READ_EVERY = 20  # steps between looks at a GPU's losses, each of which waits for the device


def rate_factor(training: Training, step: int) -> float:
    """Rise over the warm-up and fall over the cool-down, in straight lines; halve throughout."""
    rising = (step + 1) / max(training.warmup, 1)
    falling = (training.steps - step) / max(training.cooldown * training.steps, 1)
    return min(1.0, rising, falling) * 0.5 ** (step / (training.half_life or math.inf))


@lru_cache(maxsize=2)
def _epoch_order(seed: int, epoch: int, size: int) -> np.ndarray:
    return np.random.RandomState([seed, epoch]).permutation(size)


def batch_indices(seed: int, first: int, count: int, size: int) -> list[int]:
    """Positions `first` onwards in an endless run of shuffled epochs."""
    return [int(_epoch_order(seed, p // size, size)[p % size]) for p in range(first, first + count)]


@contextmanager
def accelerated(training: Training) -> Iterator[Accelerator]:
    precision, gpu = chosen_precision(training), torch.cuda.is_available()
    try:
        # On a CPU, the fused attention kernel's backward pass takes longer than all the rest.
        with torch.random.fork_rng([]), nullcontext() if gpu else sdpa_kernel(SDPBackend.MATH):
            yield Accelerator(
                mixed_precision="no" if precision == "fp32" else precision, cpu=not gpu
            )
    finally:
        AcceleratorState._reset_state()  # or the next run in this process keeps the precision


class Trainer:
    def __init__(self, recipe: Recipe, training: Training, accelerator: Accelerator) -> None:
        self.recipe, self.training, self.accelerator = recipe, training, accelerator
        self.device = accelerator.device
        self.average = copy.deepcopy(recipe.module.to(self.device)).eval()
        self.objectives = [*recipe.objectives]
        if recipe.pretraining:
            self.objectives.append(recipe.pretraining.objective)
        self.modules = {"average": self.average, "module": recipe.module} | {
            f"objective{index}": objective.network
            for index, objective in enumerate(self.objectives)
            if objective.network not in recipe.module.modules()
        }
        self.networks = [objective.network.train() for objective in self.objectives]
        # Not DistributedDataParallel, which cannot follow a GAN's several passes and its penalty.
        for network in (*self.networks, *recipe.frozen):
            accelerator.prepare_model(network, evaluation_mode=True)
        if training.compile:
            trained = (each.network for each in recipe.objectives if each.compilable)
            for network in (*trained, *recipe.frozen):
                network.compile(dynamic=False)
        self.optimizers = [
            [accelerator.prepare(optimizer) for optimizer in objective.optimizers]
            for objective in self.objectives
        ]
        self.every_optimizer = [optimizer for group in self.optimizers for optimizer in group]
        self.rates = [[group["lr"] for group in o.param_groups] for o in self.every_optimizer]

        self.on_gpu = self.device.type == "cuda"
        alone = ranks.place().processes == 1 and not accelerator.scaler
        self.replays = self.on_gpu and alone and training.replay and recipe.replayable
        self.updates: dict[bool, Callable[[Batch], Losses]] = {
            early: partial(self.update, early) for early in (True, False)
        }
        if self.replays:
            self.updates = {early: Replay(update) for early, update in self.updates.items()}
            for optimizer in self.every_optimizer:
                for group in optimizer.param_groups:
                    group["capturable"] = True
        self.batches: Iterator[Batch] = iter(())

    @property
    def last(self) -> int:
        return self.recipe.lead + self.training.steps

    def run(
        self, state: RunState, path: Path, board: Board, on_checkpoint: Callable[[nn.Module], None]
    ) -> None:
        """Advance `state` to the last step, resuming from the checkpoint at `path`."""
        scaler, main = self.accelerator.scaler, self.accelerator.is_main_process
        if state.step:
            checkpoint.restore(path, state, self.modules, self.every_optimizer)
            if scaler and state.scaler:
                scaler.load_state_dict(state.scaler)
        origin = time.monotonic() - state.seconds
        ahead = prefetched if self.on_gpu and self.recipe.prefetch else map
        self.batches = ahead(self.draw, range(state.step, self.last))
        with progress("Training", self.last, initial=state.step) as bar, stop_requests() as asked:
            bar.disable = bar.disable or not main
            while state.step < self.last:
                losses = self.step(state.step)
                bar.update()
                state.step += 1
                due = state.step % self.training.checkpoint_every == 0 or state.step == self.last
                if self.on_gpu and state.step % _READ_EVERY and not due:
                    continue
                self.require_finite(state.step, *losses.values())
                numbers = {name: loss.item() for name, loss in losses.items()}
                bar.set_postfix(numbers, refresh=False)
                board.losses(state.step, numbers)
                stopping = ranks.gathered(torch.tensor([asked.is_set()], device=self.device)).any()
                if due or stopping:
                    self.require_finite(state.step, *self.recipe.module.parameters())
                if (due or stopping) and main:
                    state.seconds = time.monotonic() - origin
                    state.scaler = scaler.state_dict() if scaler else {}
                    checkpoint.save(path, state, self.modules, self.every_optimizer)
                if stopping:
                    log.warning("Stopped at step %d. The same command resumes.", state.step)
                    raise KeyboardInterrupt
                if due and main:
                    on_checkpoint(self.average)

    def draw(self, step: int) -> Batch:
        """This process's batch, on the CPU."""
        training, place = self.training, ranks.place()
        early = self.recipe.pretraining if step < self.recipe.lead else None
        size = (early or training).batch_size
        first = (step * place.processes + place.rank) * size
        ranks.seed_step(training.seed, step)
        return self.recipe.batch(batch_indices(training.seed, first, size, self.recipe.size))

    def step(self, step: int) -> Losses:
        """All that changes from step to step goes into the batch, where a replay finds it."""
        ranks.seed_step(self.training.seed, step)  # a worker process may have drawn the batch
        drawn = next(self.batches)
        own = step - self.recipe.lead
        early = self.recipe.pretraining if own < 0 else None
        # The decay starts low, so that a short run's average forgets its random start.
        decay = 0.0 if early else min(self.training.ema, (1 + own) / (10 + own))
        schedule = {
            "step": step if early else own,
            "_rate_factor": early.rate(step) if early else rate_factor(self.training, own),
            "_average_decay": decay,
        }
        place = self.device if self.replays else "cpu"
        batch = {name: x.to(self.device, non_blocking=True) for name, x in drawn.items()}
        batch |= {name: torch.full((), x, device=place) for name, x in schedule.items()}
        return self.updates[bool(early)](batch)

    def update(self, early: bool, batch: Batch) -> Losses:
        """One update for each objective; or if `early`, for the pre-training's."""
        training, accelerator = self.training, self.accelerator
        factor: Any = batch["_rate_factor"]
        decay: Any = batch["_average_decay"]
        if not self.replays:
            factor, decay = factor.item(), decay.item()
        for optimizer, rates in zip(self.every_optimizer, self.rates, strict=True):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor

        losses: Losses = {}
        parts = list(zip(self.objectives, self.networks, self.optimizers, strict=True))
        count = len(self.recipe.objectives)
        for objective, network, optimizers in parts[count:] if early else parts[:count]:
            network.zero_grad()
            terms = objective.loss(network, batch)
            means = torch.stack([term.detach().float() for term in terms.values()])
            ranks.average([means])  # so that all stop if one diverges
            with averaged(network):
                accelerator.backward(sum(terms.values()))
            ranks.copy_from_first(network.buffers())
            if training.clip:
                for optimizer in optimizers:
                    accelerator.unscale_gradients(optimizer)
                nn.utils.clip_grad_norm_(network.parameters(), training.clip)
            for optimizer in optimizers:
                optimizer.step()
            losses |= dict(zip(terms, means, strict=True))
        self.update_average(1 - decay)
        return losses

    @torch.no_grad()
    def update_average(self, share: Tensor | float) -> None:
        live = self.recipe.module
        for mean, weight in zip(self.average.parameters(), live.parameters(), strict=True):
            if weight.requires_grad:
                mean.lerp_(weight, share)
        for kept, buffer in zip(self.average.buffers(), live.buffers(), strict=True):
            kept.copy_(buffer)

    @staticmethod
    def require_finite(step: int, *tensors: Tensor) -> None:
        if not all(math.isfinite(tensor.detach().sum()) for tensor in tensors):
            raise ZooError(
                f"Training diverged at step {step}. Any earlier checkpoint is kept. "
                "Start again with a lower learning_rate."
            )
