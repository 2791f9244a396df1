"""Label and noise to picture, as three stages: plan the steps, denoise repeatedly, decode."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from zoo.plugin import Stage, Value
from zoo_dit.config import DiTConfig
from zoo_dit.diffusion import Posterior, signal_levels
from zoo_dit.model import LatentDiT
from zoo_dit.network import DiT
from zoo_dit.samplers import DDIM, DDPM, DPMSolver, Sampler
from zoo_dit.spacing import SPACINGS


class Plan(nn.Module):
    """Everything that the steps share, computed once."""

    def __init__(self, config: DiTConfig, sampler: Sampler, spacing: str) -> None:
        super().__init__()
        self.sampler, self.spacing = sampler, SPACINGS[spacing]
        self.null = len(config.labels)
        # Not a buffer, so that it stays on the CPU: a GPU's cumsum rounds in another order.
        self.levels = signal_levels(config)

    def schedule(self, steps: Tensor) -> Tensor:
        """A row for each step, in the order taken: timestep, posterior, the sampler's own."""
        count = steps.item()
        torch._check(count >= 2)
        index = torch.arange(count)
        t = self.spacing(index, steps, len(self.levels))
        levels = self.levels.index_select(0, t)
        columns = [t, *Posterior.along(levels), *self.sampler.coefficients(levels, index)]
        return torch.stack([column.float() for column in columns], dim=1).flip(0)

    def forward(
        self, labels: Tensor, noise: Tensor, steps: Tensor, guidance: Tensor
    ) -> tuple[Tensor, ...]:
        # Guidance of 1 cancels the null class's pass, so that pass is left out.
        passes = (1 + (guidance != 1).long()).item()
        torch._check(passes >= 1)
        both = torch.stack([labels, torch.full_like(labels, self.null)])
        branches = both.index_select(0, torch.arange(passes, device=labels.device))  # [passes, N]
        start = [noise.clone(), torch.zeros_like(noise)][: 1 + self.sampler.multistep]
        return self.schedule(steps.cpu()).to(noise.device), branches, *start


class Denoise(nn.Module):
    """One guided reverse step."""

    def __init__(self, network: DiT, sampler: Sampler, guided_channels: int) -> None:
        super().__init__()
        self.network, self.sampler, self.guided = network, sampler, guided_channels

    def predict(
        self, x: Tensor, t: Tensor, branches: Tensor, guidance: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The guided noise, and the variance output. Unguided channels follow the label alone."""
        passes, channels = branches.shape[0], x.shape[1]
        output = self.network(x.repeat(passes, 1, 1, 1), t, branches.flatten())
        labelled, null = output[: x.shape[0]], output[-x.shape[0] :, :channels]
        noise = labelled[:, :channels]
        guided = (torch.arange(channels, device=x.device) < self.guided)[:, None, None]
        return noise + (guidance - 1) * guided * (noise - null), labelled[:, channels:]

    def forward(
        self,
        schedule: Tensor,
        branches: Tensor,
        guidance: Tensor,
        step: Tensor,
        x: Tensor,
        extra: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        t, *row = schedule.index_select(0, step).unbind(1)
        shared = len(Posterior._fields)
        q = Posterior(*row[:shared])
        noise, v = self.predict(x, t, branches, guidance)
        x0 = q.clean(x, noise)
        if self.network.config.vae is None:  # pixels have a range; latents have none
            x0 = x0.clamp(-1, 1)
        if extra is None:
            extra = x0
        elif self.sampler.stochastic:
            extra = extra.index_select(1, step)[:, 0]
        x = self.sampler.forward(q, row[shared:], x, x0, v, extra)
        return (x, x0) if self.sampler.multistep else (x,)


def stages(network: DiT, options: Mapping[str, Value]) -> list[Stage]:
    samplers = {"ddpm": DDPM(), "ddim": DDIM(float(options["eta"])), "dpmpp": DPMSolver()}
    sampler = samplers[str(options["sampler"])]
    carried = ["latents", "estimate"] if sampler.multistep else ["latents"]
    noise = ["step_noise"] if sampler.stochastic else []
    plan = Plan(network.config, sampler, str(options["spacing"]))
    denoise = Denoise(network, sampler, int(options["guided_channels"]))
    shared = ["schedule", "branches"]
    return [
        Stage("plan", plan, ["labels", "noise", "steps", "guidance"], [*shared, *carried]),
        Stage(
            "denoise", denoise, [*shared, "guidance", "step", *carried, *noise], carried, "steps"
        ),
        *(
            [Stage("decode", network.vae, ["latents"], ["pixels"])]
            if isinstance(network, LatentDiT)
            else []
        ),
    ]
