"""Fitting a sampler of few steps to a model, by gradient descent on its timesteps and weights.

It learns to arrive where many steps of DPM-Solver++ arrive, from the same noise.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

from zoo.plugin import ZooError, log, progress
from zoo_dit.config import MOST_FITTED, DiTConfig, FittedStep
from zoo_dit.diffusion import Chain, Posterior
from zoo_dit.network import DiT, timestep_features
from zoo_dit.program import Denoise, Plan, Start
from zoo_dit.samplers import DPMSolver, Fitted, Sampler
from zoo_dit.signature import signature
from zoo_dit.spacing import quadratic

TEACHER_STEPS, EXAMPLES, ROUNDS = 24, 256, 160
_BATCH, _RATE = 12, 0.04
_ACTIVATIONS = 2**21  # tokens times width times depth, of the items that pass at one time
_SPAN = 0.1  # of a timestep, over which its features' slope is taken: they also ripple finely


class _Steps(nn.Module):
    """What is searched. It starts as DDIM, whose weights follow the timesteps as those move."""

    def __init__(self, config: DiTConfig, count: int) -> None:
        super().__init__()
        self.total = config.timesteps
        first = quadratic(torch.arange(count), torch.tensor(count), self.total * 4 // 5)
        gaps = torch.diff(first, prepend=torch.zeros(1), append=torch.tensor([self.total]))
        self.gaps = nn.Parameter(gaps.clamp(min=1).log())
        self.changes = nn.Parameter(torch.zeros(count, 5))  # ascending, as the timesteps are
        signal, noise = Chain.of(config)
        self.log_snr = (signal / noise).log().float()

    def timesteps(self) -> Tensor:
        """Whole numbers that differ, with the gradient of the fractions that they came from."""
        count = len(self.changes)
        exact = self.gaps.softmax(0).cumsum(0)[:-1] * (self.total - count) + torch.arange(count)
        return exact.detach().floor() + (exact - exact.detach())

    def chain(self, t: Tensor) -> Chain:
        (slopes,), index = torch.gradient(self.log_snr), t.detach().long()
        log_snr = self.log_snr[index] + slopes[index] * (t - t.detach())
        return Chain(log_snr.sigmoid(), (-log_snr).sigmoid())

    def columns(self, chain: Chain) -> list[Tensor]:
        """As `Fitted` reads them."""
        guidance, noisy, clean, reach, further = self.changes.unbind(1)
        index, following = torch.arange(len(reach)), F.pad(chain.noise[:-1].sqrt(), (1, 0))
        reach, further = reach * (index < len(index) - 1), further * (index < len(index) - 2)
        from_noisy = following / chain.noise.sqrt()
        weight = chain.following.signal.sqrt() - from_noisy * chain.signal.sqrt()
        shares = 1 + clean / 4 + reach, further - reach, -further
        return [1 + guidance, from_noisy + noisy / 8, *(weight * share for share in shares)]

    def forward(self, rates: Tensor) -> tuple[Tensor, Tensor]:
        """What `Plan` gives."""
        t = self.timesteps()
        chain, at, span = self.chain(t), t.detach(), 1 + _SPAN * t.detach()
        here, above, below = (timestep_features(at + x, rates) for x in (0, span, -span))
        features = here + (above - below) * ((t - at) / (2 * span))[:, None]
        schedule = torch.stack([t, *Posterior.along(chain), *self.columns(chain)], dim=1)
        return schedule.flip(0), features.flip(0)

    @torch.no_grad()
    def result(self) -> tuple[FittedStep, ...]:
        t = self.timesteps()
        rows = torch.stack(self.columns(self.chain(t)), dim=1).double().round(decimals=5).tolist()
        steps = (
            FittedStep(int(at), row[0], tuple(row[1:])) for at, row in zip(t, rows, strict=True)
        )
        return tuple(steps)[::-1]


def _sample(
    network: DiT, sampler: Sampler, plan: tuple[Tensor, ...], labels: Tensor, noise: Tensor
) -> Tensor:
    """The stages of a call with the default options, but with gradients."""
    options, device = signature(network.config, {}).values({}), network.positions.device
    schedule, features, labels, noise = (x.to(device) for x in (*plan, labels, noise))
    guidance = torch.tensor(options["guidance"], device=device)
    blocks, head, branches, *carried = Start(network, sampler)(features, labels, noise, guidance)
    denoise = Denoise(network, sampler, options)
    for step in torch.arange(len(schedule), device=device).split(1):
        given = schedule, blocks, head, branches, guidance, step, *carried
        carried = checkpoint(denoise, *given, use_reentrant=False)
    return carried[0].cpu()


def with_fitted_steps(network: DiT, count: int) -> DiTConfig:
    config = network.requires_grad_(False).config
    if not 2 <= count <= min(MOST_FITTED, config.timesteps // 2):
        raise ZooError(f"A fitted sampler takes 2 to {MOST_FITTED} steps, not {count}.")
    together = max(1, _ACTIVATIONS // (network.grid**2 * config.hidden_size * config.depth))
    random = torch.Generator().manual_seed(0)
    labels = torch.randint(len(config.labels), (EXAMPLES,), generator=random)
    noise = torch.randn(EXAMPLES, *config.latent_shape, generator=random)

    teacher, goals = DPMSolver(), []
    plan = Plan(network, teacher, "quadratic")(torch.tensor(min(TEACHER_STEPS, config.timesteps)))
    with progress("Drawing examples", EXAMPLES, "picture") as bar, torch.no_grad():
        for items in torch.arange(EXAMPLES).split(together):
            goals.append(_sample(network, teacher, plan, labels[items], noise[items]))
            bar.update(len(items))
    goal = torch.cat(goals)

    steps, student, errors = _Steps(config, count), Fitted(()), []
    optimizer = torch.optim.Adam(steps.parameters(), _RATE, betas=(0.8, 0.95))
    cooling = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, ROUNDS)
    with progress("Searching", ROUNDS) as bar:
        for _ in range(ROUNDS):
            optimizer.zero_grad()
            errors.append(0.0)
            for items in torch.randperm(EXAMPLES, generator=random)[:_BATCH].split(together):
                plan = steps(network.condition.rates.cpu())
                found = _sample(network, student, plan, labels[items], noise[items])
                # Not squared: an item that took another turn would pull the rest towards a blur.
                error = (found - goal[items]).flatten(1).norm(dim=1).sum() / _BATCH
                error.backward()
                errors[-1] += error.item() / goal[0].numel() ** 0.5
            optimizer.step()
            cooling.step()
            bar.update()
    first, last = errors[0], sum(errors[-10:]) / len(errors[-10:])
    if not math.isfinite(last):
        raise ZooError("The search diverged. Check that the model draws pictures, with: zoo run")
    log.info(
        "The distance from %d steps' results fell from %.3f to %.3f.", TEACHER_STEPS, first, last
    )
    return replace(config, fitted_steps=steps.result())
