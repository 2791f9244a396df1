"""Slots that reconstruct a frozen encoder's features (Seitzer et al., arXiv 2209.14860).

Shapes: N batch, K slots, P patches, D the features' width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.plugin.vision import DINOv2
from zoo_slot_attention.config import SlotConfig
from zoo_slot_attention.layers import initialise, layer_norm, mlp
from zoo_slot_attention.network import SlotModel

# How masks are smoothed: over patches within about this cosine, and this share of the side.
_LIKENESS, _REACH, _ROUNDS = 0.15, 0.3, 3


def smoothed(masks: Tensor, features: Tensor, grid: int) -> Tensor:
    """Masks [N, K, P], averaged over patches that are near and alike, so that parts join up."""
    steps = torch.arange(grid, device=masks.device) / max(grid - 1, 1)
    along = (steps[:, None] - steps).square()
    distances = (along[:, None, :, None] + along[None, :, None, :]).reshape(grid**2, grid**2)
    directions = F.normalize(features, dim=2)
    weights = (directions @ directions.mT / _LIKENESS - distances / (2 * _REACH**2)).softmax(dim=2)
    for _ in range(_ROUNDS):
        masks = masks @ weights.mT
    return masks


class FeatureDecoder(nn.Module):
    """Each slot guesses a patch's features from its place, and bids for the patch."""

    def __init__(self, config: SlotConfig) -> None:
        super().__init__()
        width = config.decoder_width
        self.places = nn.Parameter(torch.zeros(config.feature_grid**2, config.slot_size))
        self.first = nn.Linear(config.slot_size, width)
        self.mlp = mlp(*[width] * config.decoder_depth)
        self.bid = nn.Linear(width, 1, bias=False)
        self.features = nn.Linear(width, DINOv2.width)

    def forward(self, slots: Tensor, patches: Tensor) -> tuple[Tensor, Tensor]:
        """The features [N, P, D] and the masks [N, K, P] of the numbered `patches`."""
        # The first layer is linear in slot + place, so each goes through it once, before the sum.
        places = F.linear(self.places.index_select(0, patches), self.first.weight)
        hidden = self.mlp((self.first(slots)[:, :, None] + places).relu()).relu()
        masks = self.bid(hidden).softmax(dim=1)
        # The masks sum to 1, so the last layer can follow the mixing, and run once for all slots.
        mixed = (masks.to(hidden.dtype) * hidden).sum(dim=1, dtype=hidden.dtype)
        return self.features(mixed), masks.squeeze(3)


class Grouping(SlotModel):
    """The part that is trained. Only its decoder knows how many patches a picture has."""

    def __init__(self, config: SlotConfig) -> None:
        width = DINOv2.width
        encoder = nn.Sequential(layer_norm(width), mlp(width, 2 * width, config.encoder_width))
        super().__init__(config, encoder)
        self.decoder = FeatureDecoder(config)

    def forward(self, features: Tensor, noise: Tensor, patches: Tensor) -> Tensor:
        """The reconstruction of `features` [N, P, D], at the numbered `patches`."""
        return self.decoder(self.slots(features, noise), patches)[0]


class PhotoDiscovery(nn.Module):
    def __init__(self, config: SlotConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = DINOv2()
        self.grouping = Grouping(config).apply(initialise)

    def forward(
        self, x: Tensor, noise: Tensor | None = None, iterations: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """The masks [N, K, H, W] and the slots, of pictures [N, 3, H, W] in [-1, 1]."""
        features = self.backbone(x)[:, 1:]
        encoded = self.grouping.encoder(features)
        slots = self.grouping.group(encoded, noise, iterations)
        logits = self.grouping.slot_attention.logits(encoded, slots)
        side = self.config.image_size
        grid = side // DINOv2.patch
        masks = smoothed(logits.softmax(dim=1), features, grid).unflatten(2, (grid, grid))
        return F.interpolate(masks, (side, side), mode="bilinear"), slots
