"""What a call returns: arrays by name, and the ways to save and show them."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, PngImagePlugin

from zoo import _schema
from zoo._errors import ZooError, expected_failures
from zoo._files import staged_file
from zoo._inputs import Encoded
from zoo._objects import ObjectsOutput
from zoo._options import Value
from zoo._outputs import ClassesOutput, Item
from zoo._sheet import sheet
from zoo._signature import Signature
from zoo._text import AttentionOutput, TextInput

_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
_LONGEST_SIDE = {"PNG": 2**31 - 1, "JPEG": 65500, "WEBP": 16383}


def is_folder(path: str | os.PathLike[str]) -> bool:
    """Whether an output path asks for one file for each item."""
    return os.fspath(path).endswith(("/", os.sep)) or os.path.isdir(path)


def check_destination(path: str | os.PathLike[str]) -> None:
    if not is_folder(path) and Path(path).suffix.lower() not in {*_PICTURE_FORMATS, ".npz"}:
        raise ZooError(
            f"Cannot tell how to save {os.fspath(path)!r}. End it in .png, .jpg or .webp for a "
            "picture, in .npz for the arrays, or in / for a folder of pictures."
        )


def first_free(folder: Path) -> int:
    """The number after those of a folder's items."""
    files = (file for kind in ("png", "npz") for file in folder.glob(f"*.{kind}"))
    return max((int(file.stem) for file in files if file.stem.isdecimal()), default=-1) + 1


def _save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with staged_file(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def attention_output(signature: Signature) -> AttentionOutput:
    maps = next((o for o in signature.outputs if isinstance(o, AttentionOutput)), None)
    if not maps or not isinstance(signature.input, TextInput):
        raise ZooError("This model has no word attention to draw.")
    return maps


class Result(Mapping[str, np.ndarray]):
    """Batch-first arrays by name. `seed` and `options` are what made them.

    `seed` is None if no noise was drawn. `inputs` has each item's path or text, or its number.
    """

    def __init__(
        self,
        signature: Signature,
        encoded: Encoded,
        arrays: Sequence[np.ndarray],
        seed: int | None,
        options: Mapping[str, Value],
    ) -> None:
        self._signature, self._given = signature, encoded.tensors
        self._arrays = {o.name: array for o, array in zip(signature.outputs, arrays, strict=True)}
        self.inputs = encoded.names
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

    def _items(self) -> Iterator[Item]:
        wires = self._given | self._arrays
        return ({name: a[index] for name, a in wires.items()} for index in range(len(self.inputs)))

    def _rows(self, attention: bool = False) -> Iterator[list[np.ndarray]]:
        if attention:
            maps = attention_output(self._signature)
            pairs = zip(self._items(), self.words or (), strict=True)
            return (maps.titled_panels(item, words) for item, words in pairs)
        kinds = (self._signature.input, *self._signature.outputs)
        return ([panel for kind in kinds for panel in kind.panels(item)] for item in self._items())

    @property
    def has_pictures(self) -> bool:
        return any(output.panels(next(self._items())) for output in self._signature.outputs)

    def _found(
        self, kind: type[ObjectsOutput | ClassesOutput]
    ) -> list[list[dict[str, Any]]] | None:
        output = next((o for o in self._signature.outputs if isinstance(o, kind)), None)
        return [output.found(item) for item in self[output.name]] if output else None

    @property
    def objects(self) -> list[list[dict[str, Any]]] | None:
        """What was found in each item, the surest first. None if the model finds no objects."""
        return self._found(ObjectsOutput)

    @property
    def classes(self) -> list[list[dict[str, Any]]] | None:
        """Each item's five likeliest classes. None if the model is no classifier."""
        return self._found(ClassesOutput)

    @property
    def findings(self) -> dict[str, list[list[dict[str, Any]]]]:
        """`objects` and `classes`, where the model has them."""
        both = {"objects": self.objects, "classes": self.classes}
        return {key: lists for key, lists in both.items() if lists}

    @property
    def words(self) -> list[list[str]] | None:
        """The words that the model read in each item. None if it takes no text."""
        kind = self._signature.input
        return [kind.words(item) for item in self._items()] if isinstance(kind, TextInput) else None

    @expected_failures()
    def save(self, path: str | os.PathLike[str], zoom: int = 1, *, attention: bool = False) -> Path:
        """Write one picture of all items, the arrays as `.npz`, or a picture each into a folder.

        `zoom` enlarges the pixels. `attention` draws each word's map beside the picture. In a
        folder, the numbers go on from those already there.
        """
        check_destination(path)
        target = Path(path).expanduser()
        suffix = "" if is_folder(path) else target.suffix.lower()
        if suffix == ".npz":
            _save_arrays(target, self)
        elif not self.has_pictures:
            raise ZooError("This result holds no pictures. Save its arrays as .npz.")
        elif suffix:
            self._write(sheet(list(self._rows(attention)), zoom), target)
        else:
            self.save_items(target, count(first_free(target)), zoom, attention)
        return target

    def save_items(
        self, folder: Path, numbers: Iterable[int], zoom: int = 1, attention: bool = False
    ) -> None:
        """A numbered PNG for each item, or without pictures an `.npz`; before it, any findings."""
        rows, findings, drawn = self._rows(attention), self.findings, self.has_pictures
        for index, (row, number) in enumerate(zip(rows, numbers, strict=False)):
            stem = folder / f"{number:06d}"
            if findings:
                found = {key: lists[index] for key, lists in findings.items()}
                with staged_file(stem.with_suffix(".json")) as scratch:
                    _schema.write(scratch, {"input": self.inputs[index], **found})
            if drawn:
                self._write(sheet([row], zoom), stem.with_suffix(".png"))
            else:
                _save_arrays(
                    stem.with_suffix(".npz"), {k: array[index] for k, array in self.items()}
                )

    def _write(self, picture: Image.Image, path: Path) -> None:
        format = _PICTURE_FORMATS[path.suffix.lower()]
        if max(picture.size) > _LONGEST_SIDE[format]:
            raise ZooError(
                f"{picture.width}x{picture.height} is too large for {format}. "
                "Save a .png, or a folder/ of pictures."
            )
        with staged_file(path) as scratch:
            self._encode(picture, scratch, format)

    def _encode(self, picture: Image.Image, file: Path | IO[bytes], format: str) -> None:
        text = PngImagePlugin.PngInfo()
        text.add_text("plugzoo", json.dumps({"seed": self.seed, **self.options}))
        picture.save(file, format, pnginfo=text, quality=95, lossless=True)

    def preview(self) -> bytes | None:
        """The first 64 items as a PNG, enlarged if small. None if there are no pictures."""
        if not self.has_pictures:
            return None
        rows, buffer = list(islice(self._rows(), 64)), io.BytesIO()
        self._encode(sheet(rows, max(1, 128 // len(rows[0][0]))), buffer, "PNG")
        return buffer.getvalue()

    _repr_png_ = preview
