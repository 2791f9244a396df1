"""Image encoders, for training and scoring only. Each gives regions [N, D, h, w] and a code."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.plugin import FileInfo, ZooError, fetch, fill, read_checkpoint, summary
from zoo_dfgan.fusion import SLOPE

SMALL_UP_TO = 64  # px

_INCEPTION = "hf:timm/inception_v3.tv_in1k"
_COMMIT = "393d84cc85c467d8fbc0dc81a65c04e87a32572c"
_FILE = "model.safetensors"
_INFO = FileInfo(95533832, "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb")


def inception_trunk(pretrained: bool) -> Any:
    try:
        import timm
    except (ImportError, RuntimeError) as error:
        raise ZooError(
            f"Inception-v3 needs timm, and a torchvision that fits your torch ({summary(error)}). "
            "Install plugzoo's extra `inception`."
        ) from error
    trunk = timm.create_model("inception_v3", num_classes=0)
    if pretrained:
        weights = read_checkpoint(fetch(_INCEPTION, _COMMIT, {_FILE: _INFO}) / _FILE)
        heads = ("fc.", "AuxLogits.")
        fill(trunk, {k: w for k, w in weights.items() if not k.startswith(heads)}, _INCEPTION)
    return trunk.requires_grad_(False).eval()


def at_299(pictures: Tensor) -> Tensor:
    return F.interpolate(pictures, 299, mode="bilinear")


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
