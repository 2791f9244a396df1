"""What a call returns: arrays by name, and the ways to save and show them."""

import io
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, PngImagePlugin

from zoo._errors import ZooError, expected_failures
from zoo._files import staged_file
from zoo._options import Value
from zoo._outputs import MAX_ZOOM, Output

_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}


def is_folder(path: str | os.PathLike[str]) -> bool:
    """Whether an output path asks for one file for each item."""
    return os.fspath(path).endswith(("/", os.sep)) or os.path.isdir(path)


def check_destination(path: str | os.PathLike[str]) -> None:
    if not is_folder(path) and Path(path).suffix.lower() not in {*_PICTURE_FORMATS, ".npz"}:
        raise ZooError(
            f"Cannot tell how to save {os.fspath(path)!r}. End it in .png, .jpg or .webp for a "
            "picture, in .npz for the arrays, or in / for a folder of pictures."
        )


def _sheet(rows: Sequence[Sequence[np.ndarray]], zoom: int) -> Image.Image:
    """Lay out panels: a row for each item, or a grid where every item is one panel."""
    panels = [Image.fromarray(p[..., 0] if p.shape[2] == 1 else p) for row in rows for p in row]
    columns = len(rows[0])
    if columns == 1:
        columns = len(panels) if len(panels) <= 5 else math.ceil(math.sqrt(len(panels)))
        columns = next((n for n in range(columns, 2 * columns) if len(panels) % n == 0), columns)
    width, height = max(p.width for p in panels), max(p.height for p in panels)
    mode = "L" if all(panel.mode == "L" for panel in panels) else "RGB"
    sheet = Image.new(mode, (columns * width, math.ceil(len(panels) / columns) * height))
    for index, panel in enumerate(panels):
        sheet.paste(panel, (index % columns * width, index // columns * height))
    return sheet.resize((sheet.width * zoom, sheet.height * zoom), Image.Resampling.NEAREST)


class Result(Mapping[str, np.ndarray]):
    """Batch-first arrays by name. `seed` and `options` are what made them.

    `seed` is None if no noise was drawn.
    """

    def __init__(
        self,
        outputs: Sequence[Output],
        arrays: Sequence[np.ndarray],
        seed: int | None,
        options: Mapping[str, Value],
    ) -> None:
        self._outputs = outputs
        self._arrays = {output.name: array for output, array in zip(outputs, arrays, strict=True)}
        self.seed = seed
        self.options = dict(options)

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __repr__(self) -> str:
        arrays = ", ".join(f"{name}: {a.dtype}{list(a.shape)}" for name, a in self.items())
        return f"<zoo.Result {arrays}; seed {self.seed}>"

    def _rows(self) -> list[list[np.ndarray]]:
        return [
            [
                panel
                for output, array in zip(self._outputs, item, strict=True)
                for panel in output.panels(array)
            ]
            for item in zip(*self.values(), strict=True)
        ]

    @property
    def has_pictures(self) -> bool:
        return any(output.panels(self[output.name][0]) for output in self._outputs)

    @expected_failures()
    def save(self, path: str | os.PathLike[str], zoom: int = 1) -> Path:
        """Write one picture of all items, the arrays as `.npz`, or a picture each into a folder.

        `zoom` enlarges the pixels. In a folder, the numbers go on from those already there.
        """
        check_destination(path)
        target = Path(path).expanduser()
        suffix = "" if is_folder(path) else target.suffix.lower()
        if suffix == ".npz":
            with staged_file(target) as scratch, scratch.open("wb") as file:
                np.savez(file, allow_pickle=False, **self)
        elif not self.has_pictures:
            raise ZooError("This result holds no pictures. Save its arrays as .npz.")
        elif not (isinstance(zoom, int) and 1 <= zoom <= MAX_ZOOM):
            raise ZooError(f"zoom must be a whole number from 1 to {MAX_ZOOM}, not {zoom!r}.")
        elif suffix:
            self._write(_sheet(self._rows(), zoom), target)
        else:
            taken = [int(file.stem) for file in target.glob("*.png") if file.stem.isdecimal()]
            for number, row in enumerate(self._rows(), max(taken, default=-1) + 1):
                self._write(_sheet([row], zoom), target / f"{number:06d}.png")
        return target

    def _write(self, picture: Image.Image, path: Path) -> None:
        with staged_file(path) as scratch:
            self._encode(picture, scratch, _PICTURE_FORMATS[path.suffix.lower()])

    def _encode(self, picture: Image.Image, file: Path | IO[bytes], format: str) -> None:
        text = PngImagePlugin.PngInfo()
        text.add_text("plugzoo", json.dumps({"seed": self.seed, **self.options}))
        picture.save(file, format, pnginfo=text, quality=95, lossless=True)

    def _repr_png_(self) -> bytes | None:
        if not self.has_pictures:
            return None
        rows, buffer = self._rows()[:64], io.BytesIO()
        self._encode(_sheet(rows, max(1, 128 // len(rows[0][0]))), buffer, "PNG")
        return buffer.getvalue()
