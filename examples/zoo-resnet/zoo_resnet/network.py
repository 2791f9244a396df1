"""A residual network of basic blocks (He et al., 2015)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        stride = 1 if inputs == width else 2
        self.conv1 = nn.Conv2d(inputs, width, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(width)
        self.downsample = nn.Sequential()
        if stride == 2:
            self.downsample.extend(
                [nn.Conv2d(inputs, width, 1, 2, bias=False), nn.BatchNorm2d(width)]
            )

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (self.downsample(x) + change).relu()


def _layer(inputs: int, width: int, blocks: int) -> nn.Sequential:
    return nn.Sequential(Block(inputs, width), *(Block(width, width) for _ in range(blocks - 1)))


class ResNet(nn.Module):
    def __init__(self, blocks: Sequence[int], classes: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = _layer(64, 64, blocks[0])
        self.layer2 = _layer(64, 128, blocks[1])
        self.layer3 = _layer(128, 256, blocks[2])
        self.layer4 = _layer(256, 512, blocks[3])
        self.fc = nn.Linear(512, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = F.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean(dim=(2, 3)))


class Classify(nn.Module):
    """From bytes [N, H, W, 3] to probabilities, so that the bundle holds the normalisation too."""

    def __init__(self, network: ResNet) -> None:
        super().__init__()
        self.network = network
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]))
        self.spread = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        x = (pixels.float() / 255 - self.mean) / self.spread
        logits = self.network(x.permute(0, 3, 1, 2))
        return logits.softmax(dim=1), logits
