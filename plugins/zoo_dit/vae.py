"""Stable Diffusion's KL auto-encoder: RGB in [-1, 1] to scaled latents, and back."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo_dit.config import VAEConfig


def _norm(config: VAEConfig, width: int) -> nn.GroupNorm:
    return nn.GroupNorm(config.groups, width, eps=1e-6)


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class Residual(nn.Module):
    def __init__(self, config: VAEConfig, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = _norm(config, inputs), _conv(inputs, outputs)
        self.norm2, self.conv2 = _norm(config, outputs), _conv(outputs, outputs)
        self.shortcut = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.conv1(F.silu(self.norm1(x)))
        return self.shortcut(x) + self.conv2(F.silu(self.norm2(hidden)))


class Middle(nn.Module):
    """Single-headed attention over all positions, between two residual blocks."""

    def __init__(self, config: VAEConfig) -> None:
        super().__init__()
        width = config.widths[-1]
        self.before, self.after = Residual(config, width, width), Residual(config, width, width)
        self.norm = _norm(config, width)
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        x = self.before(x)
        tokens = self.norm(x).flatten(2).transpose(1, 2)[:, None]  # [N, 1, HW, C]
        mixed = F.scaled_dot_product_attention(self.q(tokens), self.k(tokens), self.v(tokens))
        return self.after(x + self.out(mixed[:, 0]).transpose(1, 2).unflatten(2, x.shape[2:]))


class Level(nn.Module):
    """The residual blocks of one resolution, then a convolution down or up to the next."""

    def __init__(self, config: VAEConfig, inputs: int, outputs: int, up: bool, last: bool) -> None:
        super().__init__()
        widths = [inputs] + [outputs] * (config.layers + up)
        self.blocks = nn.Sequential(*(Residual(config, *pair) for pair in pairwise(widths)))
        self.up = up
        self.resample: nn.Conv2d | None = None
        if not last:
            self.resample = _conv(outputs, outputs) if up else nn.Conv2d(outputs, outputs, 3, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.blocks(x)
        if self.resample is None:
            return x
        # On the way down, only the right and the bottom are padded.
        x = F.interpolate(x, scale_factor=2.0) if self.up else F.pad(x, (0, 1, 0, 1))
        return self.resample(x)


class Coder(nn.Module):
    """The encoder, or with `up` the decoder: the same parts in the opposite order."""

    def __init__(self, config: VAEConfig, inputs: int, outputs: int, up: bool) -> None:
        super().__init__()
        widths = config.widths[::-1] if up else config.widths
        self.up = up
        self.conv_in = _conv(inputs, widths[0])
        self.middle = Middle(config)
        self.levels = nn.Sequential(
            *(
                Level(config, *pair, up, last=index == len(widths) - 1)
                for index, pair in enumerate(pairwise((widths[0], *widths)))
            )
        )
        self.norm_out, self.conv_out = _norm(config, widths[-1]), _conv(widths[-1], outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv_in(x)
        x = self.levels(self.middle(x)) if self.up else self.middle(self.levels(x))
        return self.conv_out(F.silu(self.norm_out(x)))


class VAE(nn.Module):
    """Calling it decodes."""

    def __init__(self, config: VAEConfig, channels: int) -> None:
        super().__init__()
        self.scale = config.scale
        self.encoder = Coder(config, 3, 2 * channels, up=False)
        self.quant_conv = nn.Conv2d(2 * channels, 2 * channels, 1)
        self.post_quant_conv = nn.Conv2d(channels, channels, 1)
        self.decoder = Coder(config, channels, 3, up=True)

    def posterior(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the deviation of the scaled latents."""
        mean, log_variance = self.quant_conv(self.encoder(pixels)).chunk(2, dim=1)
        return mean * self.scale, torch.exp(log_variance.clamp(-30, 20) / 2) * self.scale

    def forward(self, latents: Tensor) -> Tensor:
        return self.decoder(self.post_quant_conv(latents / self.scale))
