"""Pixels, and noise for sampled slots, to the results. A decoder is a stage of its own."""

from torch import Tensor, nn

from zoo.plugin import Stage
from zoo_slot_attention.network import ObjectDiscovery, SlotModel, to_floats
from zoo_slot_attention.photos.network import PhotoDiscovery


class Perceive(nn.Module):
    """The network's first two results."""

    def __init__(self, network: SlotModel | PhotoDiscovery, iterations: int) -> None:
        super().__init__()
        self.network, self.iterations = network, iterations

    def forward(self, pixels: Tensor, noise: Tensor | None = None) -> tuple[Tensor, ...]:
        return self.network(to_floats(pixels), noise, self.iterations)[:2]


class FindSlots(nn.Module):
    def __init__(self, network: SlotModel, iterations: int) -> None:
        super().__init__()
        self.network, self.iterations = network, iterations

    def forward(self, pixels: Tensor, noise: Tensor | None = None) -> Tensor:
        return self.network.slots(to_floats(pixels), noise, self.iterations)


class Render(nn.Module):
    def __init__(self, network: ObjectDiscovery) -> None:
        super().__init__()
        self.network = network

    def forward(self, slots: Tensor) -> tuple[Tensor, ...]:
        return self.network.render(slots)[:2]


def stages(network: SlotModel | PhotoDiscovery, iterations: int) -> list[Stage]:
    given = ["pixels", "noise"] if network.config.initial_slots == "sampled" else ["pixels"]
    if isinstance(network, ObjectDiscovery):
        return [
            Stage("perceive", FindSlots(network, iterations), given, ["slots"]),
            Stage("render", Render(network), ["slots"], ["rendered", "masks"]),
        ]
    first = "masks" if isinstance(network, PhotoDiscovery) else "predictions"
    return [Stage("perceive", Perceive(network, iterations), given, [first, "slots"])]
