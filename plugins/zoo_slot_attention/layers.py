"""Layers that compute what their Keras namesakes do, where PyTorch's defaults differ."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def layer_norm(width: int) -> nn.LayerNorm:
    return nn.LayerNorm(width, eps=1e-3)


def mlp(*widths: int) -> nn.Sequential:
    """Dense layers from the first width to the last, with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class SameConv(nn.Conv2d):
    """TensorFlow's SAME padding of a square of this `side`: an odd pixel goes after."""

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int, side: int) -> None:
        self.side = math.ceil(side / stride)  # of the output
        before, self.odd = divmod(max((self.side - 1) * stride + kernel - side, 0), 2)
        super().__init__(inputs, outputs, kernel, stride, before)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.pad(x, (0, 1, 0, 1)) if self.odd else x)


class Doubling(nn.ConvTranspose2d):
    """A 5x5 transposed convolution of stride 2, aligned as SAME padding aligns it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 5, stride=2, padding=1)

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        return super().forward(x, output_size)[:, :, :-1, :-1]


class Position(nn.Module):
    """A learned map of each cell's [row, column, 1 - row, 1 - column], to add to its features."""

    grid: Tensor

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        ramps = torch.cartesian_prod(*[torch.linspace(0, 1, side)] * 2)
        self.register_buffer("grid", torch.cat([ramps, 1 - ramps], 1), persistent=False)
        self.dense = nn.Linear(4, width)

    def forward(self) -> Tensor:
        return self.dense(self.grid)  # [side * side, width], row by row

    @torch.no_grad()
    def amplify(self, gain: float) -> None:
        """Scale the embedding about its mean."""
        self.dense.bias.sub_((gain - 1) * self.dense.weight.sum(dim=1) / 2)
        self.dense.weight.mul_(gain)


def initialise(module: nn.Module) -> None:
    """Glorot-uniform kernels, orthogonal recurrent ones, and zero biases."""
    for name, weight in module.named_parameters(recurse=False):
        if name.startswith("bias"):
            nn.init.zeros_(weight)
        elif name == "weight_hh":
            nn.init.orthogonal_(weight)
        elif name.startswith("weight") and weight.ndim > 1:
            nn.init.xavier_uniform_(weight)
