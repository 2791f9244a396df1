"""Image encoders, for training and scoring only. Each gives regions [N, D, h, w] and a code."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.plugin import at_299, inception_trunk
from zoo_dfgan.fusion import SLOPE


class InceptionEncoder(nn.Module):
    """AttnGAN's: two projections of a frozen Inception-v3."""

    def __init__(self, size: int, pretrained: bool = True) -> None:
        super().__init__()
        self.trunk = inception_trunk(pretrained)
        self.regions = nn.Conv2d(768, size, 1, bias=False)
        self.code = nn.Linear(2048, size)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        middle = self.trunk.forward_preaux(at_299(pictures))
        return self.regions(middle), self.code(self.trunk.forward_postaux(middle).mean(dim=(2, 3)))


class SmallEncoder(nn.Module):
    """Sees 32 px, and is trained whole."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential()
        for inputs, outputs, stride in [
            (3, 16, 1),
            (16, 32, 2),
            (32, 64, 2),
            (64, 64, 1),
            (64, 96, 2),
        ]:
            conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
            self.trunk.extend([conv, nn.BatchNorm2d(outputs), nn.LeakyReLU(SLOPE)])
        self.regions = nn.Conv2d(96, size, 1, bias=False)
        self.code = nn.Linear(96 * 16, size)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        small = F.avg_pool2d(pictures, pictures.shape[2] // 32)
        features = self.trunk(small.contiguous(memory_format=torch.channels_last))
        return self.regions(features), self.code(features.flatten(1))
