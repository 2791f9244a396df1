"""The paper's two models: an encoder and Slot Attention, then a decoder or a classifier."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn

from zoo_slot_attention.config import SlotConfig
from zoo_slot_attention.decoders import ConvDecoder, MLPDecoder
from zoo_slot_attention.layers import Position, SameConv, initialise, layer_norm, mlp
from zoo_slot_attention.slots import SlotAttention


def to_floats(pixels: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] as the networks take it: [N, 3, H, W] in [-1, 1]."""
    return pixels.float().permute(0, 3, 1, 2) / 127.5 - 1


class Encoder(nn.Module):
    def __init__(self, config: SlotConfig) -> None:
        super().__init__()
        channels, width, side = 3, config.encoder_width, config.image_size
        self.convs = nn.ModuleList()
        for kernel, stride in zip(config.encoder_kernels, config.encoder_strides, strict=True):
            self.convs.append(conv := SameConv(channels, width, kernel, stride, side))
            channels, side = width, conv.side
        self.position = Position(side, width)
        self.norm = layer_norm(width)
        self.mlp = mlp(width, width, width)

    def forward(self, x: Tensor) -> Tensor:
        for conv in self.convs:
            x = conv(x).relu()
        return self.mlp(self.norm(x.flatten(2).mT + self.position()))  # [N, cells, width]


class SlotModel(nn.Module):
    def __init__(self, config: SlotConfig, encoder: nn.Module | None = None) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config) if encoder is None else encoder
        self.slot_attention = SlotAttention(config)

    def slots(self, x: Tensor, noise: Tensor | None, iterations: int | None = None) -> Tensor:
        """[N, slots, slot_size]. Sampled slots need `noise` of that shape."""
        return self.group(self.encoder(x), noise, iterations)

    def group(self, encoded: Tensor, noise: Tensor | None, iterations: int | None) -> Tensor:
        inputs, device = encoded.float(), encoded.device.type
        initial = self.slot_attention.initial(inputs.shape[0], noise)
        mixed = torch.is_autocast_enabled(device)  # the recurrence needs float32
        with torch.autocast(device, enabled=False) if mixed else nullcontext():
            return self.slot_attention(inputs, initial, iterations or self.config.iterations)


class ObjectDiscovery(SlotModel):
    def __init__(self, config: SlotConfig) -> None:
        super().__init__(config)
        self.decoder = (ConvDecoder if config.decoder == "conv" else MLPDecoder)(config)

    def forward(
        self,
        x: Tensor,
        noise: Tensor | None = None,
        iterations: int | None = None,
        cells: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Reconstruction [N, 3, H, W], masks [N, slots, H, W], slots, colours [N, slots, 3, H, W].

        `cells` picks pixels, numbered row by row. They then take the place of H and W.
        """
        slots = self.slots(x, noise, iterations)
        picture, masks, colours = self.render(slots, cells)
        return picture, masks, slots, colours

    def render(self, slots: Tensor, cells: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        decoded = self.decoder(slots.flatten(0, 1), cells).float()
        area = (self.config.image_size,) * 2 if cells is None else cells.shape
        decoded = decoded.reshape(*slots.shape[:2], 4, *area)
        colours, masks = decoded[:, :, :3], decoded[:, :, 3].softmax(dim=1)
        return (colours * masks[:, :, None]).sum(dim=1), masks, colours


class SetPrediction(SlotModel):
    def __init__(self, config: SlotConfig) -> None:
        super().__init__(config)
        self.classifier = mlp(config.slot_size, config.decoder_width, config.columns.width)

    def forward(
        self, x: Tensor, noise: Tensor | None = None, iterations: int | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The predictions [N, slots, columns], the slots, and the predictions' logits."""
        slots = self.slots(x, noise, iterations)
        logits = self.classifier(slots).float()
        return logits.sigmoid(), slots, logits


def build(config: SlotConfig) -> SlotModel:
    return (ObjectDiscovery if config.task == "discovery" else SetPrediction)(config).apply(
        initialise
    )
