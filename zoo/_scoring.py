"""What generative models' scores share: the Frechet distance, and keeping a trained judge."""

import hashlib
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from zoo._files import home, staged_file
from zoo._weights import fill, read_checkpoint

Gaussian = tuple[np.ndarray, np.ndarray]  # mean and covariance
_Module = TypeVar("_Module", bound=nn.Module)


def gaussian(features: np.ndarray) -> Gaussian:
    return features.mean(0, np.float64), np.cov(features, rowvar=False)


def frechet_distance(first: Gaussian, second: Gaussian) -> float:
    (mean, spread), (other_mean, other_spread) = first, second
    cross = np.sqrt(np.linalg.eigvals(spread @ other_spread).real.clip(0)).sum()
    return float(((mean - other_mean) ** 2).sum() + np.trace(spread + other_spread) - 2 * cross)


def trained_once(
    key: str, build: Callable[[], _Module], train: Callable[[_Module], None]
) -> _Module:
    """A judge, built and trained from a fixed seed, or read back from the store.

    `key` must tell its data and its recipe from any other's.
    """
    path = home() / "judges" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.safetensors"
    with torch.random.fork_rng([]):
        torch.manual_seed(1)
        judge = build()
        if path.exists():
            fill(judge, read_checkpoint(path), path)
        else:
            train(judge)
            with staged_file(path) as scratch:
                save_file({name: x.contiguous() for name, x in judge.state_dict().items()}, scratch)
    return judge.eval()
