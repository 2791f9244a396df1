"""R-precision, and the released statistics for the Frechet distance."""

from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from zoo.plugin import ZooError

RIVALS = 99


def read_gaussian(path: Path, width: int) -> tuple[np.ndarray, np.ndarray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            return file["mu"].reshape(width), file["sigma"].reshape(width, width)
    except (KeyError, ValueError, EOFError, BadZipFile) as error:
        raise ZooError(f"{path} does not hold mu and sigma of {width} features.") from error


def r_precision(codes: np.ndarray, sentences: np.ndarray, groups: np.ndarray) -> float:
    """How often a picture is nearer to its caption than to those of 99 items of other groups."""
    directions = sentences / np.linalg.norm(sentences, axis=1, keepdims=True)
    random, hits = np.random.default_rng(0), 0
    for code, own, group in zip(codes, directions, groups, strict=True):
        others = np.flatnonzero(groups != group)
        if not len(others):
            raise ZooError("R-precision needs pictures with different captions.")
        rivals = random.choice(others, min(RIVALS, len(others)), replace=False)
        hits += int(own @ code > (directions[rivals] @ code).max())
    return hits / len(codes)
