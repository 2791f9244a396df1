"""The Diffusion Transformer (Peebles and Xie, arXiv 2212.09748).

Shapes: N batch, T tokens, D width, C channels, S input side, P patch side.
"""

import math
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo_dit.config import DiTConfig

FREQUENCIES = 128
NORM_EPS = 1e-6


def position_table(width: int, side: int) -> Tensor:
    """Fixed sine-cosine positions of a row-major grid, the column's first: [1, T, D]."""
    quarter = width // 4
    rates = 10000.0 ** (-torch.arange(quarter, dtype=torch.float64) / quarter)
    phase = torch.arange(side, dtype=torch.float64)[:, None] * rates
    axis = torch.cat([phase.sin(), phase.cos()], dim=1)  # [side, D/2]
    return torch.cat([axis.repeat(side, 1), axis.repeat_interleave(side, 0)], dim=1)[None].float()


def adaptive_norm(x: Tensor, shift: Tensor, scale: Tensor, eps: float) -> Tensor:
    """adaLN: a LayerNorm whose affine comes from the condition."""
    return F.layer_norm(x, x.shape[-1:], eps=eps) * scale + shift


def timestep_features(t: Tensor, rates: Tensor) -> Tensor:
    phase = t.float()[:, None] * rates
    return torch.cat([phase.cos(), phase.sin()], dim=1)


class Condition(nn.Module):
    """The sum of a timestep's vector and a label's. The last label is the null class."""

    def __init__(self, config: DiTConfig) -> None:
        super().__init__()
        width, divisor = config.hidden_size, config.frequency_divisor
        self.time_in = nn.Linear(2 * FREQUENCIES, width)
        self.time_out = nn.Linear(width, width)
        self.labels = nn.Embedding(len(config.labels) + 1, width)
        self.rates: Tensor
        rates = torch.exp(-math.log(10000) * torch.arange(FREQUENCIES).float() / divisor)
        self.register_buffer("rates", rates, persistent=False)

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        """[..., D], of the timesteps' features and the labels, whose axes broadcast."""
        return self.time_out(F.silu(self.time_in(features))) + self.labels(labels)


class Block(nn.Module):
    """Attention and an MLP, each modulated and gated by the condition (adaLN-Zero)."""

    def __init__(self, config: DiTConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.heads = config.num_heads
        self.mlp_eps = config.mlp_norm_eps
        self.modulation = nn.Linear(width, 6 * width)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_in = nn.Linear(width, 4 * width)
        self.mlp_out = nn.Linear(4 * width, width)

    def attend(self, x: Tensor) -> Tensor:
        q, k, v = (
            part.unflatten(2, (self.heads, -1)).transpose(1, 2)  # [N, heads, T, D/heads]
            for part in self.qkv(x).chunk(3, dim=2)
        )
        mixed = F.scaled_dot_product_attention(q, k, v)
        return self.attention_out(mixed.transpose(1, 2).flatten(2))

    def forward(self, x: Tensor, modulation: Tensor) -> Tensor:
        shift1, scale1, gate1, shift2, scale2, gate2 = modulation.split(1, dim=1)  # [N, 1, D]
        x = x + gate1 * self.attend(adaptive_norm(x, shift1, scale1, NORM_EPS))
        hidden = self.mlp_in(adaptive_norm(x, shift2, scale2, self.mlp_eps))
        return x + gate2 * self.mlp_out(F.gelu(hidden, approximate="tanh"))


class DiT(nn.Module):
    """Predicts the noise in `x`, or its velocity, and with `learn_sigma` a step's variance."""

    def __init__(self, config: DiTConfig) -> None:
        super().__init__()
        self.config = config
        width, patch = config.hidden_size, config.patch_size
        self.grid = config.input_size // patch
        self.out_channels = config.in_channels * (2 if config.learn_sigma else 1)

        self.patchify = nn.Conv2d(config.in_channels, width, patch, stride=patch)
        self.positions = nn.Parameter(position_table(width, self.grid), requires_grad=False)
        self.condition = Condition(config)
        blocks = [Block(config) for _ in range(config.depth)]
        self.blocks = nn.ModuleList(blocks)
        self.head_modulation = nn.Linear(width, 2 * width)
        self.head = nn.Linear(width, patch * patch * self.out_channels)

        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
                nn.init.xavier_uniform_(layer.weight.flatten(1))
                nn.init.zeros_(layer.bias)
        for small in (self.condition.labels, self.condition.time_in, self.condition.time_out):
            nn.init.normal_(small.weight, std=0.02)
        # Every block starts as the identity, and the output as zero.
        for zero in (self.head, self.head_modulation, *(block.modulation for block in blocks)):
            nn.init.zeros_(zero.weight)

    def forward(
        self,
        x: Tensor,
        t: Tensor | None = None,
        labels: Tensor | None = None,
        modulations: Sequence[Tensor] = (),
    ) -> Tensor:
        """[N, C, S, S], timesteps [N], labels [N] to [N, C or 2C, S, S]: noise, then variance.

        A sampler gives their `modulations` in place of the timesteps and the labels.
        """
        if t is not None and labels is not None:
            modulations = self.modulations(timestep_features(t, self.condition.rates), labels)
        blocks, head = modulations
        x = self.positions + self.patchify(x).flatten(2).transpose(1, 2)  # [N, T, D]
        for block, modulation in zip(self.blocks, blocks.split(6, dim=1), strict=True):
            x = block(x, modulation)
        shift, scale = head.split(1, dim=1)
        return self.unpatchify(self.head(adaptive_norm(x, shift, scale, NORM_EPS)))

    def modulations(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The blocks' shifts, scales and gates [..., 6 depth, D], and the head's [..., 2, D].

        They do not depend on the picture, so a sampler computes those of all its steps at once.
        """
        c = F.silu(self.condition(features, labels))
        blocks = torch.cat([cast(Block, block).modulation(c) for block in self.blocks], dim=-1)
        parts = (x.unflatten(-1, (-1, c.shape[-1])) for x in (blocks, self.head_modulation(c)))
        # The layers give a scale's difference from 1, and a scale is the second of each three.
        blocks, head = (
            x + (torch.arange(x.shape[-2], device=x.device) % 3 == 1)[:, None] for x in parts
        )
        return blocks, head

    def unpatchify(self, tokens: Tensor) -> Tensor:
        """A token holds (row in patch, column in patch, channel), the channel fastest."""
        grid, patch, side = self.grid, self.config.patch_size, self.config.input_size
        x = tokens.reshape(-1, grid, grid, patch, patch * self.out_channels).transpose(2, 3)
        return x.reshape(-1, side, side, self.out_channels).permute(0, 3, 1, 2)
