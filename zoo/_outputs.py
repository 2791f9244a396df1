"""The kinds of output: what a result's arrays mean. Each is data, stored in a manifest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from zoo._inputs import Axis

if TYPE_CHECKING:
    import numpy as np

MAX_ZOOM = 16


class Output(Struct, frozen=True, tag_field="kind"):
    """A batch-first array of the result. `shape` is one item's."""

    name: str
    shape: tuple[Axis, ...]

    @property
    def exact(self) -> str:
        """The wire that holds this output before any rounding. The checks look at that."""
        return self.name

    def panels(self, item: np.ndarray) -> list[np.ndarray]:
        """The uint8 [H, W, C] pictures that show one item."""
        return []


class ArrayOutput(Output, frozen=True, tag="array"):
    """A plain array."""


class ImageOutput(Output, frozen=True, tag="image"):
    """A uint8 [H, W, C] picture, rounded from the wire `source`: [C, H, W] floats in [-1, 1]."""

    source: str

    @property
    def exact(self) -> str:
        return self.source

    def panels(self, item: np.ndarray) -> list[np.ndarray]:
        return [item]
