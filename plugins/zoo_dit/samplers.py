"""The samplers. Each is one reverse step, and the coefficients that it needs at every step.

`coefficients` works on all the steps at once, in ascending order of noise. `forward`
gets one step's `row` of them, the noisy `x`, the estimate `x0` and the variance output `v`.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from zoo_dit.config import FittedStep
from zoo_dit.diffusion import Chain, Posterior

Tensors = list[Tensor]


class Sampler:
    stochastic = False  # takes fresh noise in each step
    memory: tuple[
        str, ...
    ] = ()  # the tensors that a step leaves for the next, which start as zeros

    def coefficients(self, chain: Chain, index: Tensor) -> Tensors:
        raise NotImplementedError

    def guidance(self, row: Tensors, beyond_one: Tensor) -> Tensor:
        """How far this step's guidance goes beyond 1."""
        return beyond_one

    def forward(
        self, q: Posterior, row: Tensors, x: Tensor, x0: Tensor, v: Tensor, extra: Tensors
    ) -> Tensors:
        """The next x, then the memory. `extra` is the memory, or a stochastic sampler's noise."""
        raise NotImplementedError


class DDPM(Sampler):
    """Ancestral sampling, with the learned variance if the network has one."""

    stochastic = True

    def coefficients(self, chain: Chain, index: Tensor) -> Tensors:
        return [(index > 0).float()]  # the last step adds no noise

    def forward(
        self, q: Posterior, row: Tensors, x: Tensor, x0: Tensor, v: Tensor, extra: Tensors
    ) -> Tensors:
        log_variance = q.log_variance(v) if v.shape[1] else q.log_low
        (adds_noise,), (noise,) = row, extra
        return [q.mean(x, x0) + adds_noise * torch.exp(log_variance / 2) * noise]


class DDIM(Sampler):
    """Song et al., arXiv 2010.02502, with the predicted noise written in terms of x and x0."""

    def __init__(self, eta: float = 0.0) -> None:
        self.eta = eta
        self.stochastic = eta > 0

    def coefficients(self, chain: Chain, index: Tensor) -> Tensors:
        after = chain.following
        variance = self.eta**2 * after.noise / chain.noise * chain.beta
        from_noisy = ((after.noise - variance).clamp(min=0) / chain.noise).sqrt()
        return [from_noisy, after.signal.sqrt() - from_noisy * chain.signal.sqrt(), variance.sqrt()]

    def forward(
        self, q: Posterior, row: Tensors, x: Tensor, x0: Tensor, v: Tensor, extra: Tensors
    ) -> Tensors:
        from_noisy, from_clean, deviation = row
        x = from_noisy * x + from_clean * x0
        return [x + deviation * extra[0] if self.stochastic else x]


def _strides(chain: Chain, index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """In half log SNR: the coming step, 0 for the last; the last taken, or 1; if it is first."""
    half_log_snr, top = (chain.signal / chain.noise).log() / 2, index.max()
    coming = half_log_snr.index_select(0, (index - 1).clamp(min=0)) - half_log_snr
    taken = half_log_snr - half_log_snr.index_select(0, torch.minimum(index + 1, top))
    return coming, taken + (index == top), (index == top).float()


class DPMSolver(DDIM):
    """DPM-Solver++(2M) of Lu et al., arXiv 2211.01095: DDIM on an extrapolated x0."""

    memory: tuple[str, ...] = ("estimate",)

    def coefficients(self, chain: Chain, index: Tensor) -> Tensors:
        coming, taken, first = _strides(chain, index)
        return [*super().coefficients(chain, index), (1 - first) * coming / (2 * taken)]

    def forward(
        self, q: Posterior, row: Tensors, x: Tensor, x0: Tensor, v: Tensor, extra: Tensors
    ) -> Tensors:
        *ddim, reach = row
        extrapolated = x0 + reach * (x0 - extra[0])
        return [*super().forward(q, ddim, x, extrapolated, v, extra), x0]


def _cubic_remainder(h: Tensor) -> Tensor:
    """(exp(-h) - 1 + h - h**2 / 2) / h**2. Where that would cancel, by its series."""
    series = torch.zeros_like(h)
    for power in range(10, 2, -1):
        series = -h * (series + 1 / math.factorial(power))
    return torch.where(h < 1, series, (torch.exp(-h) - 1 + h) / (h * h) - 0.5)


class UniPC(DPMSolver):
    """UniPC-2 of Zhao et al., arXiv 2302.04867: DPM-Solver++, corrected by the next step's x0.

    The correction is linear in that x0, so a step leaves the rest of it as `offset`.
    """

    memory = ("estimate", "offset")

    def coefficients(self, chain: Chain, index: Tensor) -> Tensors:
        *shared, reach = super().coefficients(chain, index)
        coming, taken, first = _strides(chain, index)
        h = coming + (index == 0)  # nothing corrects the last step
        remainder, back = _cubic_remainder(h), -taken / h
        linear = -h * (remainder + 0.5)
        phi = -h * (1 + linear)  # exp(-h) - 1
        b1, b2 = linear / phi, 2 * remainder / phi
        older = (1 - first) * (b1 - b2) / (1 - back)
        newer = shared[1] * (first / 2 + (1 - first) * (b1 - older))
        arrived = (1 - first) * newer.index_select(0, torch.minimum(index + 1, index.max()))
        return [*shared, reach, arrived, shared[1] * (older / back + reach), newer]

    def forward(
        self, q: Posterior, row: Tensors, x: Tensor, x0: Tensor, v: Tensor, extra: Tensors
    ) -> Tensors:
        previous, offset = extra
        *solver, correction, from_change, from_estimate = row
        corrected = x + offset + correction * x0
        offset = from_change * (previous - x0) - from_estimate * x0
        return [*super().forward(q, solver, corrected, x0, v, extra), offset]


class Fitted(Sampler):
    """Timesteps and weights searched for one model (after Wang et al., arXiv 2505.21114)."""

    memory = ("estimate", "earlier_estimate")

    def __init__(self, steps: Sequence[FittedStep]) -> None:
        self.visited = torch.tensor([step.timestep for step in reversed(steps)])
        self.table = torch.tensor([(step.guidance, *step.weights) for step in reversed(steps)])

    def timesteps(self, index: Tensor, count: Tensor) -> Tensor:
        return self.visited.index_select(0, index)

    def coefficients(self, chain: Chain, index: Tensor) -> Tensors:
        return list(self.table.index_select(0, index).unbind(1))

    def guidance(self, row: Tensors, beyond_one: Tensor) -> Tensor:
        return row[0] * beyond_one

    def forward(
        self, q: Posterior, row: Tensors, x: Tensor, x0: Tensor, v: Tensor, extra: Tensors
    ) -> Tensors:
        (_, from_noisy, from_clean, from_last, from_earlier), (last, earlier) = row, extra
        x = from_noisy * x + from_clean * x0 + from_last * last + from_earlier * earlier
        return [x, x0, last.clone()]
