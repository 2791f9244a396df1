"""diffusers' DiT, and DiTPipeline's loop around any way of running a network."""

import numpy as np
import torch
from diffusers import DiTTransformer2DModel, DPMSolverMultistepScheduler
from torch import Tensor, nn

from peers import Run
from zoo_dit.config import DiTConfig
from zoo_dit.spacing import SPACINGS


class Transformer(nn.Module):
    def __init__(self, network: DiTTransformer2DModel) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, t: Tensor, labels: Tensor) -> Tensor:
        return self.network(x, t, labels).sample


def same_size(config: DiTConfig) -> Transformer:
    """With random weights."""
    network = DiTTransformer2DModel(
        num_attention_heads=config.num_heads,
        attention_head_dim=config.hidden_size // config.num_heads,
        in_channels=config.in_channels,
        out_channels=2 * config.in_channels,
        num_layers=config.depth,
        sample_size=config.input_size,
        patch_size=config.patch_size,
        num_embeds_ada_norm=len(config.labels),
    )
    return Transformer(network).eval()


def step_inputs(config: DiTConfig, x: Tensor, t: Tensor, labels: Tensor) -> list[Tensor]:
    both = torch.cat([labels, torch.full_like(labels, len(config.labels))])
    return [torch.cat([x, x]), t.repeat(len(both)), both]


def sample(network: Run, config: DiTConfig, labels: Tensor, x: Tensor, options: dict) -> np.ndarray:
    """DPM-Solver++ on our own timesteps. The pipeline itself needs a VAE and 1000 classes."""
    steps, clips = options["steps"], config.vae is None
    scheduler = DPMSolverMultistepScheduler()
    chosen = SPACINGS[options["spacing"]](torch.arange(steps), torch.tensor(steps), 1000)
    scheduler.set_timesteps(timesteps=chosen.flip(0).tolist())
    for t in scheduler.timesteps:
        output = torch.from_numpy(network(*step_inputs(config, x, t, labels)))
        labelled, null = output[:, : config.in_channels].chunk(2)
        noise = null + options["guidance"] * (labelled - null)
        if clips:
            alpha, sigma = scheduler.alpha_t[t], scheduler.sigma_t[t]
            noise = (x - alpha * ((x - sigma * noise) / alpha).clamp(-1, 1)) / sigma
        x = scheduler.step(noise, t, x).prev_sample
    return x.numpy()
