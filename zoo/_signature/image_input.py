"""The kind of input that is a picture: a file, a folder of them, a PIL image or an array."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from msgspec import Meta, field

from zoo._signature.columns import column
from zoo._signature.inputs import BATCH, Input, TensorSpec
from zoo._signature.resize import Byte, Resize, Side
from zoo._utils.errors import ZooError
from zoo._utils.progress import ticking

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

    from zoo._signature.outputs import Item

_GIVEN = "<bytes>"
_LONGEST = 8192
_LEAST_EXAMPLE = 128  # pixels along a named side, so that no layer shrinks it to nothing
_CHANNELS = ((), (1,), (3,), (4,))


def _is_content(value: Any) -> bool:
    """A file's bytes, or an open file."""
    return isinstance(value, bytes | bytearray) or hasattr(value, "read")


def _each(values: Any) -> Iterator[Any]:
    """Single pictures, with folders opened and batches taken apart."""
    from zoo._images.reading import picture_files

    one = isinstance(values, str) or _is_content(values) or getattr(values, "ndim", 4) != 4
    for value in [values] if one or not isinstance(values, Iterable) else values:
        if hasattr(value, "read"):
            yield value.read()
        elif not isinstance(value, str | os.PathLike):
            yield value
        elif not (path := Path(os.path.expanduser(value))).is_dir():
            yield path
        elif not os.fspath(value):
            raise ZooError("An empty name is not a picture.")
        elif files := picture_files(path):
            yield from files
        else:
            raise ZooError(f"There are no pictures in {path}.")


def _checked_array(value: Any) -> np.ndarray:
    import numpy as np

    array = np.asarray(value) if hasattr(value, "shape") else np.empty(0, object)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in _CHANNELS:
        found = f"{array.dtype} {list(array.shape)}" if array.size else repr(value)
        raise ZooError(
            "A picture is a path, a binary file, bytes, a PIL image, or a uint8 array [H, W] or "
            f"[H, W, C] with 1, 3 or 4 channels, not {found:.60}."
        )
    return array[..., 0] if array.shape[2:] == (1,) else array


class Photo(NamedTuple):
    size: tuple[int, int]  # width and height, upright
    read: Callable[[], Image.Image]


class Pixels(dict[str, "np.ndarray"]):
    """A call's tensors, which remember where their pictures came from.

    `files` are those that were read. `photos` has the originals of each `photo` input.
    """

    def __init__(self, tensors: dict[str, np.ndarray]) -> None:
        super().__init__(tensors)
        self.files: list[Path] = []
        self.photos: dict[str, list[Photo]] = {}

    def join(self, other: dict[str, np.ndarray]) -> None:
        self.update(other)
        if isinstance(other, Pixels):
            self.files += other.files
            self.photos |= other.photos


class ImageInput(Input, frozen=True, tag="image"):
    """A picture, as uint8 `[N, height, width, 3]`. By default it is stretched to that size.

    Args:
        name: The tensor.
        height: In pixels. If this and `width` are names, each picture keeps its proportions, at
            the short side that `resize` gives. Only pictures of one size then share a batch.
        width: Likewise.
        background: The colour that shows through transparency.
        crop: Keep the proportions, and take the middle: this share of the short side.
        photo: Keep the original, to draw masks and boxes on. Stretching is then antialiased.
        resize: Resize in this way, and take the middle.

    Example:
        ImageInput("pixels", "height", "width", photo=True, resize=Resize(800, longest=1333))
    """

    height: Side | str
    width: Side | str
    background: tuple[Byte, Byte, Byte] = field(default=(255, 255, 255), name="ground")
    crop: Annotated[float, Meta(ge=0.1, le=1)] | None = None
    photo: bool = False
    resize: Resize | None = None

    def __post_init__(self) -> None:
        if self.crop and self.resize:
            raise ValueError("give either crop or resize")
        if self.photo and self._crops:
            raise ValueError("a photo is taken whole, so it has no crop")
        if not self.size and not (self.resize and self.resize.short_side):
            raise ValueError("named sides need a Resize with a short side")

    @property
    def size(self) -> tuple[int, int] | None:
        """The width and height, unless they vary."""
        width, height = self.width, self.height
        return (width, height) if isinstance(width, int) and isinstance(height, int) else None

    @property
    def _crops(self) -> bool:
        whole = not (self.resize and self.size) or self.resize.stretch == (self.height, self.width)
        return bool(self.crop) or not whole

    def tensors(self) -> dict[str, TensorSpec]:
        return {self.name: TensorSpec("uint8", (BATCH, self.height, self.width, 3))}

    def explain(self) -> str:
        fit = f"{'cropped' if self._crops else 'stretched'} to {self.width}x{self.height}"
        if self.resize and not self.size:
            fit = f"resized to a short side of {self.resize.short_side}"
        return f"a picture, or a folder of them; any size is {fit}"

    def itemise(self, values: Any) -> list[Any]:
        return list(_each(values))

    def encode(self, values: Any) -> dict[str, np.ndarray]:
        items, pictures, photos = self.itemise(values), [], []
        with ticking("Reading", len(items), "picture") as tick:
            for value in items:
                if self.photo:
                    picture = (read := self._keep(value))()
                    photos.append(Photo(picture.size, read))
                pictures.append(self._fitted(picture) if self.photo else self.pixels(value))
                tick()
        encoded = Pixels({self.name: column(pictures)})
        encoded.files = [value.absolute() for value in items if isinstance(value, Path)]
        encoded.photos = {self.name: photos} if self.photo else {}
        return encoded

    def _keep(self, value: Any) -> Callable[[], Image.Image]:
        """Gives the picture as it is now, whatever becomes of it. A file stays compressed."""
        from zoo._images.reading import picture_errors

        if isinstance(value, bytes | bytearray):
            return partial(self._decode, bytes(value), _GIVEN)
        if not isinstance(value, Path):
            return self._read(value).copy
        with picture_errors(value):
            content = value.read_bytes()
        return partial(self._decode, content, value)

    def _decode(self, content: bytes, name: Path | str) -> Image.Image:
        from zoo._images.reading import decode_picture, picture_errors

        with picture_errors(name):
            return decode_picture(io.BytesIO(content), self.background)

    def _read(self, value: Any) -> Image.Image:
        from PIL import Image

        from zoo._images.reading import read_picture

        if isinstance(value, bytes | bytearray):
            return self._decode(bytes(value), _GIVEN)
        if not isinstance(value, Path | Image.Image):
            value = Image.fromarray(_checked_array(value))
        return read_picture(value, self.background)

    def _fitted(self, picture: Image.Image) -> np.ndarray:
        import numpy as np
        from PIL import Image

        from zoo._images.resizing import middle, stretch

        if self.resize:
            if not self.size and max(self.resize.resized_size(*picture.size)) > _LONGEST:
                raise ZooError(
                    f"A picture of {picture.width}x{picture.height} is too long for its width: "
                    f"the limit is {_LONGEST:,} pixels after resizing."
                )
            return np.asarray(self.resize.apply(picture, self.size))
        size = self.size or picture.size
        if self.photo:
            return np.asarray(picture.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))
        return np.asarray(
            middle(picture, *size, self.crop) if self.crop else stretch(picture, *size)
        )

    def pixels(self, value: Any) -> np.ndarray:
        """One picture as the model takes it."""
        if getattr(value, "shape", None) == (self.height, self.width, 3) and not self._crops:
            return _checked_array(value)
        return self._fitted(self._read(value))

    def panels(self, item: Item) -> list[np.ndarray]:
        return [] if self.photo else [item[self.name]]

    def example(
        self, random: np.random.RandomState, size: Callable[[str], int]
    ) -> dict[str, np.ndarray]:
        shape = self.tensors()[self.name].sized(
            lambda axis: size(axis) if axis == BATCH else _LEAST_EXAMPLE + 13 * size(axis)
        )
        return {self.name: random.randint(256, size=shape, dtype="uint8")}
