"""The one-stage generator, and the model that pairs it with its text encoder."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo_dfgan.config import DFGANConfig
from zoo_dfgan.dynamic import convolution
from zoo_dfgan.fusion import SLOPE, Fusion, Steering
from zoo_dfgan.text import Text, TextEncoder


def _double(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


class UpBlock(nn.Module):
    def __init__(self, config: DFGANConfig, inputs: int, outputs: int, attends: bool) -> None:
        super().__init__()
        condition = config.noise_size + config.text_size
        self.fuse1 = Fusion(condition, inputs)
        self.conv1 = convolution(inputs, outputs, config.kernels)
        self.fuse2 = Fusion(condition, outputs, config.text_size if attends else None)
        self.conv2 = convolution(outputs, outputs, config.kernels)
        self.shortcut = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, condition: Tensor, text: Text) -> tuple[Tensor, list[Tensor]]:
        # The paper upsamples first. What treats all pixels alike gives the same before that.
        h, _ = self.fuse1(x, condition, text)
        h, maps = self.fuse2(self.conv1(_double(h)), condition, text)
        return _double(self.shortcut(x)) + self.conv2(h), maps


class Generator(nn.Module):
    def __init__(self, config: DFGANConfig) -> None:
        super().__init__()
        widths = config.widths
        self.fc = nn.Linear(config.noise_size, widths[0] * 16)
        self.blocks = nn.ModuleList(
            UpBlock(config, *pair, attends=index in config.word_attention)
            for index, pair in enumerate(pairwise(widths))
        )
        self.to_rgb = convolution(widths[-1], 3, config.kernels)

    @torch.no_grad()
    def calm(self) -> None:
        """Fresh weights hear little but noise. Let them start from the place and the sentence."""
        self.fc.weight.mul_(0.1)
        self.fc.bias.normal_()
        for layer in self.modules():
            if isinstance(layer, Steering):
                layer.linear1.weight[:, : self.fc.in_features].mul_(0.1)
                layer.linear1.weight[:, self.fc.in_features :].mul_(2)

    def forward(self, noise: Tensor, text: Text) -> tuple[Tensor, ...]:
        """Pictures in [-1, 1]; then, if it attends, the mean of the last such block's two maps."""
        condition = torch.cat([noise, text.sentence], dim=1)
        x = self.fc(noise).unflatten(1, (-1, 4, 4))
        last: list[Tensor] = []
        for block in self.blocks:
            x, maps = block(x, condition, text)
            last = maps or last
        pixels = self.to_rgb(F.leaky_relu(x, SLOPE)).tanh()
        return (pixels, (last[0] + last[1]) / 2) if last else (pixels,)


class DFGAN(nn.Module):
    def __init__(self, config: DFGANConfig) -> None:
        super().__init__()
        self.config = config
        self.text = TextEncoder(config)
        self.generator = Generator(config)

    def forward(self, tokens: Tensor, lengths: Tensor, noise: Tensor) -> tuple[Tensor, ...]:
        return self.generator(noise, self.text(tokens, lengths))
