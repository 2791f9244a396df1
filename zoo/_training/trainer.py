"""The training loop. Step n depends only on the seed, n and the checkpointed state."""

import copy
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from zoo._architecture import Training
from zoo._errors import ZooError
from zoo._progress import log, progress
from zoo._training import checkpoint, ranks
from zoo._training.board import Board
from zoo._training.checkpoint import RunState
from zoo._training.recipe import Recipe
from zoo._training.stopping import stop_requests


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
    """An Accelerator. "auto" precision is bf16 where the hardware computes in it."""
    precision: str = training.precision
    gpu = torch.cuda.is_available()
    if precision == "auto":
        native = (
            torch.cuda.is_bf16_supported(including_emulation=False)
            if gpu
            else torch.cpu.get_capabilities().get("avx512_bf16")
        )
        precision = "bf16" if native else "fp32"
    if precision == "fp16" and not gpu:
        raise ZooError("precision=fp16 needs a GPU. Use bf16 or fp32.")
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
        # Not DistributedDataParallel, which cannot follow a GAN's several passes and its penalty.
        self.networks = [
            accelerator.prepare_model(objective.network.train(), evaluation_mode=True)
            for objective in self.objectives
        ]
        if training.compile:
            self.networks = [torch.compile(network) for network in self.networks]
        self.optimizers = [
            [accelerator.prepare(optimizer) for optimizer in objective.optimizers]
            for objective in self.objectives
        ]
        self.every_optimizer = [optimizer for group in self.optimizers for optimizer in group]
        self.rates = [[group["lr"] for group in o.param_groups] for o in self.every_optimizer]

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
        last = self.recipe.lead + self.training.steps
        with progress("Training", last, initial=state.step) as bar, stop_requests() as asked:
            bar.disable = bar.disable or not main
            while state.step < last:
                bar.set_postfix(losses := self.step(state.step), refresh=False)
                bar.update()
                state.step += 1
                board.losses(state.step, losses)
                stopping = ranks.gathered(torch.tensor([asked.is_set()], device=self.device)).any()
                due = state.step % self.training.checkpoint_every == 0 or state.step == last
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

    def step(self, step: int) -> dict[str, float]:
        training, accelerator = self.training, self.accelerator
        turn = step * accelerator.num_processes + accelerator.process_index
        ranks.seed_step(training.seed, step)
        own = step - self.recipe.lead
        early = self.recipe.pretraining if own < 0 else None
        size = (early or training).batch_size
        drawn = self.recipe.batch(batch_indices(training.seed, turn * size, size, self.recipe.size))
        batch = {name: tensor.to(self.device) for name, tensor in drawn.items()}
        batch["step"] = torch.tensor(step if early else own)
        factor = early.rate(step) if early else rate_factor(training, own)
        for optimizer, rates in zip(self.every_optimizer, self.rates, strict=True):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor

        losses: dict[str, float] = {}
        parts = list(zip(self.objectives, self.networks, self.optimizers, strict=True))
        count = len(self.recipe.objectives)
        for objective, network, optimizers in parts[count:] if early else parts[:count]:
            network.zero_grad()
            terms = objective.loss(network, batch)
            means = torch.stack([term.detach().float() for term in terms.values()])
            ranks.average([means])  # so that all stop if one diverges
            self.require_finite(step + 1, means)
            accelerator.backward(sum(terms.values()))
            ranks.average(w.grad for w in network.parameters() if w.grad is not None)
            ranks.copy_from_first(network.buffers())
            if training.clip:
                for optimizer in optimizers:
                    accelerator.unscale_gradients(optimizer)
                nn.utils.clip_grad_norm_(network.parameters(), training.clip)
            for optimizer in optimizers:
                optimizer.step()
            losses |= dict(zip(terms, means.tolist(), strict=True))
        self.update_average(max(own, -1))
        return losses

    @torch.no_grad()
    def update_average(self, step: int) -> None:
        """The decay starts low, so that a short run's average forgets its random start.

        At step -1 it is a copy.
        """
        decay = min(self.training.ema, (1 + step) / (10 + step))
        live = self.recipe.module
        for mean, weight in zip(self.average.parameters(), live.parameters(), strict=True):
            if weight.requires_grad:
                mean.lerp_(weight, 1 - decay)
        for kept, buffer in zip(self.average.buffers(), live.buffers(), strict=True):
            kept.copy_(buffer)

    @staticmethod
    def require_finite(step: int, *tensors: torch.Tensor) -> None:
        if not all(math.isfinite(tensor.detach().sum()) for tensor in tensors):
            raise ZooError(
                f"Training diverged at step {step}. Any earlier checkpoint is kept. "
                "Start again with a lower learning_rate."
            )
