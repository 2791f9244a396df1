"""The samplers. Each is one reverse step, and the coefficients that it needs at every step.

`coefficients` works in float64 on all the steps at once, in ascending order of noise. `forward`
gets one step's values, the noisy `x`, the estimate `x0` and the network's variance output `v`.
"""

import torch
from torch import Tensor

from zoo_dit.diffusion import Posterior


class Sampler:
    stochastic = False  # takes fresh noise in each step
    multistep = False  # takes the previous step's x0

    def coefficients(self, levels: Tensor, index: Tensor) -> list[Tensor]:
        raise NotImplementedError

    def forward(
        self, q: Posterior, own: list[Tensor], x: Tensor, x0: Tensor, v: Tensor, extra: Tensor
    ) -> Tensor:
        """`extra` is the noise of a stochastic sampler, or the previous x0 of a multistep one."""
        raise NotImplementedError


class DDPM(Sampler):
    """Ancestral sampling, with the learned variance if the network has one."""

    stochastic = True

    def coefficients(self, levels: Tensor, index: Tensor) -> list[Tensor]:
        return [(index > 0).double()]  # the last step adds no noise

    def forward(
        self, q: Posterior, own: list[Tensor], x: Tensor, x0: Tensor, v: Tensor, extra: Tensor
    ) -> Tensor:
        log_variance = q.log_variance(v) if v.shape[1] else q.log_low
        return q.mean(x, x0) + own[0] * torch.exp(log_variance / 2) * extra


class DDIM(Sampler):
    """Song et al., arXiv 2010.02502, with the predicted noise written in terms of x and x0."""

    def __init__(self, eta: float = 0.0) -> None:
        self.eta = eta
        self.stochastic = eta > 0

    def coefficients(self, levels: Tensor, index: Tensor) -> list[Tensor]:
        after = Posterior.following(levels)
        variance = self.eta**2 * (1 - after) / (1 - levels) * (1 - levels / after)
        from_noisy = ((1 - after - variance) / (1 - levels)).sqrt()
        return [from_noisy, after.sqrt() - from_noisy * levels.sqrt(), variance.sqrt()]

    def forward(
        self, q: Posterior, own: list[Tensor], x: Tensor, x0: Tensor, v: Tensor, extra: Tensor
    ) -> Tensor:
        x = own[0] * x + own[1] * x0
        return x + own[2] * extra if self.stochastic else x


class DPMSolver(DDIM):
    """DPM-Solver++(2M) of Lu et al., arXiv 2211.01095: DDIM on an extrapolated x0."""

    multistep = True

    def coefficients(self, levels: Tensor, index: Tensor) -> list[Tensor]:
        log_snr = (levels / (1 - levels)).log()
        top = index.max()
        coming = log_snr.index_select(0, (index - 1).clamp(min=0)) - log_snr
        taken = log_snr - log_snr.index_select(0, torch.minimum(index + 1, top))
        # The first step has nothing to extrapolate from; the last, to zero noise, has `coming` 0.
        reach = coming * (index < top) / (2 * taken + (index == top))
        return [*super().coefficients(levels, index), reach]

    def forward(
        self, q: Posterior, own: list[Tensor], x: Tensor, x0: Tensor, v: Tensor, extra: Tensor
    ) -> Tensor:
        return super().forward(q, own, x, x0 + own[3] * (x0 - extra), v, extra)
