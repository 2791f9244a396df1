"""What every source of captioned pictures gives."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from zoo_dfgan.config import MAX_VOCABULARY, PADDING


@dataclass(frozen=True)
class Example:
    picture: np.ndarray  # uint8 [side, side, 3]
    captions: Sequence[str]
    group: int  # a caption fits every picture of its group


@dataclass(frozen=True)
class Captioned:
    """`draw` gives the examples at some indices, with its own randomness from the generator."""

    size: int
    draw: Callable[[Sequence[int], Random], list[Example]]
    vocabulary: tuple[str, ...]
    fingerprint: str
    version: str = ""  # changes when a picture is edited
    ascii_only: bool = False
    passes: int = 1  # how many times scoring goes through it
    encoders: Path | None = None  # the folder of its released DAMSM encoders
    statistics: Path | None = None  # of its test pictures' Inception features


def vocabulary_of(words: Iterable[str]) -> tuple[str, ...]:
    """The commonest first."""
    counts = Counter(words)
    return (PADDING, *sorted(counts, key=lambda word: (-counts[word], word)))[:MAX_VOCABULARY]


def shrunk(picture: Image.Image, side: int) -> Image.Image:
    """A large picture at twice the size that `random_square` crops from."""
    scale = min(picture.size) / (2 * (side * 76 // 64))
    size = round(picture.width / scale), round(picture.height / scale)
    return picture.resize(size, Image.Resampling.BOX) if scale >= 2 else picture


def random_square(picture: Image.Image, side: int, random: Random) -> np.ndarray:
    """The short side at 76/64 of `side`, a random crop, and a mirror half of the time."""
    scale = min(picture.size) / (side * 76 // 64)
    left, top = (scale * random.randint(0, int(n / scale + 1e-6) - side) for n in picture.size)
    right, bottom = min(left + side * scale, picture.width), min(top + side * scale, picture.height)
    square = picture.resize((side, side), Image.Resampling.BILINEAR, (left, top, right, bottom))
    return np.asarray(square)[:, :: random.choice((1, -1))]
