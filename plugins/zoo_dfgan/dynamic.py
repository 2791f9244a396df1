"""Dynamic convolution (Chen et al., 2020): each sample mixes K kernels, and convolves once."""

import math

import torch
from torch import Tensor, nn

from zoo.plugin import per_sample_conv


class DynamicConv(nn.Module):
    """3x3. `weight` is [outputs, K inputs, 3, 3], the K kernels side by side."""

    def __init__(self, inputs: int, outputs: int, kernels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, kernels * inputs, 3, 3))
        self.bias = nn.Parameter(torch.zeros(kernels, outputs))
        bound = math.sqrt(kernels / (9 * inputs))  # so that an even mix starts as nn.Conv2d does
        nn.init.uniform_(self.weight, -bound, bound)
        hidden = max(inputs // 4, 4)
        self.squeeze = nn.Linear(inputs, hidden, bias=False)
        self.route = nn.Linear(hidden, kernels)
        self.temperature = nn.Buffer(torch.ones(()))

    def forward(self, x: Tensor) -> Tensor:
        logits = self.route(self.squeeze(x.mean(dim=(2, 3))).relu())
        shares = (logits / self.temperature).softmax(dim=1)
        mixed = shares @ self.weight.reshape(len(self.weight), len(self.bias), -1)
        return per_sample_conv(
            x, mixed.transpose(0, 1).unflatten(2, (-1, 3, 3)), shares @ self.bias
        )


def convolution(inputs: int, outputs: int, kernels: int) -> nn.Module:
    if kernels == 1:
        return nn.Conv2d(inputs, outputs, 3, padding=1)
    return DynamicConv(inputs, outputs, kernels)
