"""Comparing a run's tensors with PyTorch's: at export, and again on the user's own hardware."""

import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from zoo._formats.manifest import Manifest, Measure
from zoo._signature.signature import Signature
from zoo._utils.errors import ZooError

Arrays = Mapping[str, np.ndarray]


def require_finite(who: str, tensors: Arrays, advice: str = "") -> None:
    """Raise ZooError if `who` gave NaN or infinity."""
    for name, array in tensors.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ZooError(f"{who} gives NaN or infinity in {name}{advice}")


def rms_error(found: np.ndarray, wanted: np.ndarray) -> float:
    """The difference's root mean square over that of `wanted`."""
    reference = wanted.astype(np.float64)
    return float(np.linalg.norm(found - reference)) / max(float(np.linalg.norm(reference)), 1e-6)


def _gaps(found: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each item's largest difference."""
    return np.abs(found - wanted.astype(np.float64)).reshape(len(wanted), -1).max(axis=1)


def parity_errors(
    who: str,
    signature: Signature,
    found: Arrays,
    expected: Arrays,
    tolerance: float,
    measure: Measure = "peak",
) -> dict[str, float]:
    """Each float tensor's error, as `Parity` defines it. Past `tolerance`, it raises."""
    require_finite(who, found)
    sources = {o.name: o.exact for o in signature.outputs if o.exact != o.name}
    errors = {}
    for name, wanted in expected.items():
        if (found[name].shape, found[name].dtype) != (wanted.shape, wanted.dtype):
            raise ZooError(
                f"An axis is frozen: {who} gives {name} as {found[name].dtype}{found[name].shape}, "
                f"and PyTorch as {wanted.dtype}{wanted.shape}"
            )
        if name in sources:  # a byte may be as far off as its float, and round the other way
            error = _gaps(found[name], wanted).max()
            drift = (
                _gaps(found[sources[name]], expected[sources[name]]).max()
                if measure == "rms"
                else 0
            )
            limit = 1 + 127.5 * drift
        elif measure == "rms":
            error, limit = rms_error(found[name], wanted), tolerance
        else:
            peaks = np.maximum(_gaps(np.zeros(()), wanted), 1e-6)
            error, limit = (_gaps(found[name], wanted) / peaks).max(), tolerance
        if not error <= limit:
            raise ZooError(
                f"{who} differs from PyTorch in {name} by {error:.2g}, where {limit:g} is allowed"
            )
        if name not in sources:
            errors[name] = float(error)
    return errors


def known_answer_error(
    folder: Path, manifest: Manifest, run: Callable[[Arrays], Arrays], device: str
) -> float:
    """The worst error of a bundle's stored case. Past the bundle's tolerance, it raises."""
    signature, parity = manifest.signature, manifest.parity
    limit = manifest.known_answer_tolerance or parity.tolerance, parity.measure
    try:
        with np.load(folder / manifest.known_answer, allow_pickle=False) as case:
            feeds = {name: case[name] for name in signature.tensors()}
            expected = {name: case[name] for name in signature.result_tensors}
    except (KeyError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise ZooError(f"its known answer is unreadable: {error}") from error
    return max(parity_errors(f"on {device}, it", signature, run(feeds), expected, *limit).values())
