"""The matrices of Winograd's minimal filtering (Lavin and Gray, arXiv 1509.09308)."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_POINTS = (0, -1, 1, 2, -2, 0.5, -0.5)  # and infinity


class Filtering(NamedTuple):
    """A square tile of a convolution is `outputs @ ((kernel @ g) * (inputs @ d))`.

    `g` is the kernel and `d` the pixels that the tile sees, both flattened.
    """

    inputs: np.ndarray
    kernel: np.ndarray
    outputs: np.ndarray
    window: int  # the side of `d`
    margin: int  # how far it reaches past the picture


def _evaluation(count: int, degree: int) -> np.ndarray:
    """A polynomial's `degree` coefficients to its values at `count` points."""
    finite = np.vander(_POINTS[: count - 1], degree, increasing=True)
    return np.vstack([finite, np.eye(degree)[-1]])


def filtering(tile: int, kernel: int, repeat: int = 1) -> Filtering:
    """For a picture whose pixels are first repeated `repeat` times along each axis."""
    count = tile + kernel - 1
    source = (np.arange(count) - kernel // 2) // repeat
    inputs = np.linalg.inv(_evaluation(count, count)).T @ np.equal.outer(source, np.unique(source))
    peaks = np.abs(inputs).max(axis=1, keepdims=True)
    kept = peaks[:, 0] > 1e-9  # repeated pixels cancel at the point -1, which saves its products
    along_one_axis = (
        inputs[kept] / peaks[kept],
        _evaluation(count, kernel)[kept] * peaks[kept],
        _evaluation(count, tile)[kept].T,
    )
    first, second, third = (np.kron(matrix, matrix).round(12) for matrix in along_one_axis)
    return Filtering(first, second, third, inputs.shape[1], -int(source[0]))


def windows(height: int, width: int, side: int, stride: int) -> np.ndarray:
    """The numbers of the pixels in each square window of a picture: [side * side, windows]."""
    pixels = np.arange(height * width, dtype=np.int32).reshape(height, width)
    return sliding_window_view(pixels, (side, side))[::stride, ::stride].reshape(-1, side**2).T
