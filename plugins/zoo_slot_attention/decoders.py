"""Spatial broadcast decoders: each slot by itself, to RGB and a mask logit for every pixel."""

import math

from torch import Tensor, nn
from torch.nn import functional as F

from zoo_slot_attention.config import SlotConfig
from zoo_slot_attention.layers import Doubling, Position, mlp


class ConvDecoder(nn.Module):
    """The paper's. Its transposed convolutions of stride 1 are ordinary ones, mirrored."""

    def __init__(self, config: SlotConfig) -> None:
        super().__init__()
        self.size = config.image_size
        self.side = math.ceil(self.size / 2**config.doublings)
        self.position = Position(self.side, config.slot_size)
        width = config.decoder_width
        self.convs = nn.ModuleList(
            Doubling(inputs, width)
            if index < config.doublings
            else nn.Conv2d(inputs, width, 5, padding=2)
            for index, inputs in enumerate(
                [config.slot_size, *[width] * (config.decoder_depth - 1)]
            )
        )
        self.head = nn.Conv2d(width, 4, 3, padding=1)

    def forward(self, slots: Tensor, cells: Tensor | None) -> Tensor:
        x = slots[:, :, None, None] + self.position().T.unflatten(1, (self.side, self.side))
        for conv in self.convs:
            x = conv(x).relu()
        pixels = self.head(x)[:, :, : self.size, : self.size].flatten(2)
        return pixels if cells is None else pixels[:, :, cells]  # [slots, 4, pixels]


class MLPDecoder(nn.Module):
    """One small network for each pixel, so only the pixels asked for are computed."""

    def __init__(self, config: SlotConfig) -> None:
        super().__init__()
        self.position = Position(config.image_size, config.slot_size)
        self.first = nn.Linear(config.slot_size, config.decoder_width)
        self.mlp = mlp(*[config.decoder_width] * config.decoder_depth, 4)

    def forward(self, slots: Tensor, cells: Tensor | None) -> Tensor:
        places = self.position() if cells is None else self.position()[cells]
        # The first layer is linear in slot + place, so each goes through it once, before the sum.
        x = (self.first(slots)[:, None] + F.linear(places, self.first.weight)).relu()
        return self.mlp(x.flatten(0, 1)).unflatten(0, x.shape[:2]).mT  # [slots, 4, pixels]
