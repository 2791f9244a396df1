"""Label and noise to picture, in stages: plan the steps, start, denoise repeatedly, decode."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from zoo.plugin import Stage, Value
from zoo_dit.diffusion import Chain, Posterior
from zoo_dit.model import LatentDiT
from zoo_dit.network import DiT, timestep_features
from zoo_dit.samplers import DDIM, DDPM, DPMSolver, Fitted, Sampler, UniPC
from zoo_dit.spacing import Timesteps


class Plan(nn.Module):
    """A row for each step, in the order taken: timestep, posterior, the sampler's own.

    Also the timesteps' features, whose phases a lower precision would ruin.
    """

    def __init__(self, network: DiT, sampler: Sampler, spacing: str) -> None:
        super().__init__()
        config, self.sampler = network.config, sampler
        own = isinstance(sampler, Fitted) and sampler.timesteps
        self.timesteps = own or Timesteps(spacing, config.timesteps)
        # No buffers, so that they stay on the CPU, where the plan is made.
        self.signal, self.noise = (shares.float() for shares in Chain.of(config))
        self.rates = network.condition.rates.cpu()

    def forward(self, steps: Tensor) -> tuple[Tensor, Tensor]:
        count = steps.item()
        torch._check(count >= 2)
        index = torch.arange(count)
        t = self.timesteps(index, steps.cpu())
        chain = Chain(self.signal.index_select(0, t), self.noise.index_select(0, t))
        columns = [t, *Posterior.along(chain), *self.sampler.coefficients(chain, index)]
        schedule = torch.stack([column.float() for column in columns], dim=1).flip(0)
        features = timestep_features(schedule[:, 0], self.rates)
        return schedule.to(steps.device), features.to(steps.device)


def _first(branches: Tensor, both: Tensor) -> Tensor:
    """The labels' row, and if `both`, any row of the null class."""
    passes = (1 + both.long() * (branches.shape[0] - 1)).item()
    torch._check(passes >= 1)
    return branches.index_select(0, torch.arange(passes, device=branches.device))


class Start(nn.Module):
    """What the steps read. The modulations are [steps, N + 1, ...], the null class's last.

    `branches` [passes, N] has the rows of those that the network's passes take.
    """

    def __init__(self, network: DiT, sampler: Sampler) -> None:
        super().__init__()
        self.network, self.memory = network, sampler.memory

    def forward(
        self, features: Tensor, labels: Tensor, noise: Tensor, guidance: Tensor
    ) -> tuple[Tensor, ...]:
        classes = torch.cat([labels, labels.new_full((1,), len(self.network.config.labels))])
        rows = torch.arange(labels.shape[0], device=labels.device)
        # Guidance of 1 cancels the null class's pass, so that pass is left out.
        branches = _first(torch.stack([rows, rows * 0 + labels.shape[0]]), guidance != 1)
        return (
            *self.network.modulations(features[:, None], classes),
            branches,
            noise.clone(),
            *(torch.zeros_like(noise) for _ in self.memory),
        )


class Denoise(nn.Module):
    """One guided reverse step."""

    def __init__(self, network: DiT, sampler: Sampler, options: Mapping[str, Value]) -> None:
        super().__init__()
        self.network, self.sampler, self.guided = network, sampler, int(options["guided_channels"])
        self.interval = float(options["guided_from"]), float(options["guided_to"])

    def predict(
        self, x: Tensor, tables: list[Tensor], branches: Tensor, beyond_one: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The guided prediction, and the variance output. Unguided channels follow the label."""
        passes, channels = branches.shape[0], x.shape[1]
        modulations = [table.index_select(0, branches.flatten()) for table in tables]
        output = self.network(x.repeat(passes, 1, 1, 1), modulations=modulations).float()
        labelled, null = output[: x.shape[0]], output[-x.shape[0] :, :channels]
        predicted = labelled[:, :channels]
        guided = (torch.arange(channels, device=x.device) < self.guided)[:, None, None]
        return predicted + beyond_one * guided * (predicted - null), labelled[:, channels:]

    def forward(
        self,
        schedule: Tensor,
        modulations: Tensor,
        head_modulations: Tensor,
        branches: Tensor,
        guidance: Tensor,
        step: Tensor,
        x: Tensor,
        *extra: Tensor,
    ) -> tuple[Tensor, ...]:
        t, *row = schedule.index_select(0, step).unbind(1)
        shared = len(Posterior._fields)
        q, own = Posterior(*row[:shared]), row[shared:]
        if self.interval != (0, 1):  # otherwise no shape depends on the step, and a GPU can replay
            low, high = (share * self.network.config.timesteps for share in self.interval)
            branches = _first(branches, (low <= t) & (t <= high))
        tables = [x.index_select(0, step).squeeze(0) for x in (modulations, head_modulations)]
        predicted, v = self.predict(x, tables, branches, self.sampler.guidance(own, guidance - 1))
        x0 = q.clean(x, predicted, self.network.config.prediction)
        if self.network.config.vae is None:  # pixels have a range; latents have none
            x0 = x0.clamp(-1, 1)
        given = [e.index_select(1, step)[:, 0] if self.sampler.stochastic else e for e in extra]
        return tuple(self.sampler.forward(q, own, x, x0, v, given))


def stages(network: DiT, options: Mapping[str, Value]) -> list[Stage]:
    ddim = DDIM(float(options["eta"]))
    samplers = {"ddpm": DDPM(), "ddim": ddim, "dpmpp": DPMSolver(), "unipc": UniPC()}
    sampler = samplers.get(str(options["sampler"])) or Fitted(network.config.fitted_steps)
    prepared = ["modulations", "head_modulations", "branches"]
    carried = ["latents", *sampler.memory]
    noise = ["step_noise"] if sampler.stochastic else []
    read = ["schedule", *prepared, "guidance", "step", *carried, *noise]
    given = ["timestep_features", "labels", "noise", "guidance"]
    plan = Plan(network, sampler, str(options["spacing"]))
    return [
        Stage("plan", plan, ["steps"], ["schedule", "timestep_features"]),
        Stage("start", Start(network, sampler), given, [*prepared, *carried]),
        Stage("denoise", Denoise(network, sampler, options), read, carried, "steps"),
        *(
            [Stage("decode", network.vae, ["latents"], ["pixels"])]
            if isinstance(network, LatentDiT)
            else []
        ),
    ]
