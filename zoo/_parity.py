"""Comparing a run's wires with PyTorch's: at export, and again on the user's own hardware."""

from collections.abc import Mapping

import numpy as np

from zoo._errors import ZooError
from zoo._manifest import Measure
from zoo._signature import Signature

Arrays = Mapping[str, np.ndarray]


def require_finite(who: str, wires: Arrays) -> None:
    for name, array in wires.items():
        if not np.isfinite(array).all():
            raise ZooError(f"{who} gives NaN or infinity in {name}")


def _rounded(signature: Signature) -> set[str]:
    return {output.name for output in signature.outputs if output.exact != output.name}


def rms_errors(signature: Signature, found: Arrays, expected: Arrays) -> dict[str, float]:
    """Each wire's error over its own size, as roots of mean squares. A byte's 0 is mid-grey."""
    errors = {}
    for name, wanted in expected.items():
        reference = wanted.astype(np.float64)
        size = float(np.linalg.norm(reference - 127.5 * (name in _rounded(signature))))
        errors[name] = float(np.linalg.norm(found[name] - reference) / max(size, 1e-6))
    return errors


def _peak_error(found: np.ndarray, wanted: np.ndarray, relative: bool) -> float:
    reference = wanted.reshape(len(wanted), -1).astype(np.float64)
    gaps = np.abs(found.reshape(reference.shape) - reference).max(axis=1)
    return float(
        (gaps / (np.maximum(np.abs(reference).max(axis=1), 1e-6) if relative else 1)).max()
    )


def parity_errors(
    who: str,
    signature: Signature,
    found: Arrays,
    expected: Arrays,
    tolerance: float,
    measure: Measure = "peak",
) -> dict[str, float]:
    """Each float wire's error, as `Parity` defines it. Past `tolerance`, it raises."""
    require_finite(who, found)
    rounded, errors = _rounded(signature), {}
    for name, wanted in expected.items():
        if (found[name].shape, found[name].dtype) != (wanted.shape, wanted.dtype):
            raise ZooError(
                f"An axis is frozen: {who} gives {name} as {found[name].dtype}{found[name].shape}, "
                f"and PyTorch as {wanted.dtype}{wanted.shape}"
            )
        if measure == "rms":
            error, limit = rms_errors(signature, found, {name: wanted})[name], tolerance
        else:  # a float within the tolerance may still round the other way
            error = _peak_error(found[name], wanted, relative=name not in rounded)
            limit = 1.0 if name in rounded else tolerance
        if not error <= limit:
            raise ZooError(
                f"{who} differs from PyTorch in {name} by {error:.2g}, where {limit:g} is allowed"
            )
        if name not in rounded:
            errors[name] = error
    return errors
