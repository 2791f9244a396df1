"""What a run decides of a DiT's config: the classes, and grey or colour."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from zoo.plugin import ZooError, log
from zoo.plugin.data import LabelledPictures, asked
from zoo_dit.config import DiTConfig
from zoo_dit.presets import FASHION

_LOOKED_AT = 200  # pictures
_TINT = 16  # levels between a pixel's channels, which is more than compression adds to grey


def _labels(config: DiTConfig, pictures: LabelledPictures, data: Path) -> tuple[str, ...]:
    """The folders' names. IDX files have none, and only Fashion-MNIST's show garments."""
    if pictures.names:
        if "labels" in asked().keys and config.labels != pictures.names and not asked().as_is:
            raise ZooError(f"In {data}, folders name the classes. Rename them, or drop labels.")
        return pictures.names
    count = int(pictures.labels.max()) + 1
    if not (asked().as_is or "labels" in asked().keys):
        if pictures.is_fashion_mnist:
            return FASHION
        if config.labels == FASHION:
            return tuple(map(str, range(count)))
    if count != len(config.labels):
        raise ZooError(
            f"{data} has {count} classes without names, and the model has {len(config.labels)} "
            'labels. Name them with --set \'labels=["first", "second", ...]\'.'
        )
    return config.labels


def _is_colour(pictures: LabelledPictures) -> bool:
    """Whether one picture in twenty has colour in a hundredth of it."""
    size = len(pictures.labels)
    pixels = replace(pictures, channels=3).pixels(range(0, size, -(-size // _LOOKED_AT)))
    tinted = (np.ptp(pixels, axis=1) > _TINT).mean(axis=(1, 2))
    return bool((tinted > 0.01).mean() >= 0.05)


def fitted_config(
    config: DiTConfig, pictures: LabelledPictures, data: Path, *, guidable: bool
) -> DiTConfig:
    """`guidable` says whether the null class has been trained, or will be."""
    if not (guidable or "null_class" in asked().keys):
        config = replace(config, null_class=False)
    config = replace(config, labels=_labels(config, pictures, data))
    config = replace(config, fitted_steps=())  # they suit only the weights they were fitted to
    log.info("Classes (%d): %s.", len(config.labels), pictures.describe(config.labels))
    if config.image_channels == 1 and "in_channels" not in asked().keys and _is_colour(pictures):
        log.warning(
            "The pictures are in colour, so this grey model is widened to three channels; "
            "--set in_channels=1 keeps it grey."
        )
        return replace(config, in_channels=3)
    return config
