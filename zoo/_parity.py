"""Comparing a run's wires with PyTorch's: at export, and again on the user's own hardware."""

from collections.abc import Mapping

import numpy as np

from zoo._errors import ZooError
from zoo._signature import Signature

Arrays = Mapping[str, np.ndarray]


def require_finite(who: str, wires: Arrays) -> None:
    for name, array in wires.items():
        if not np.isfinite(array).all():
            raise ZooError(f"{who} gives NaN or infinity in {name}")


def parity_errors(
    who: str, signature: Signature, found: Arrays, expected: Arrays, tolerance: float
) -> dict[str, float]:
    """Each float wire's worst error, relative to its item's peak. Past `tolerance`, it raises."""
    require_finite(who, found)
    rounded = {output.name for output in signature.outputs if output.exact != output.name}
    errors = {}
    for name, wanted in expected.items():
        if (found[name].shape, found[name].dtype) != (wanted.shape, wanted.dtype):
            raise ZooError(
                f"An axis is frozen: {who} gives {name} as {found[name].dtype}{found[name].shape}, "
                f"and PyTorch as {wanted.dtype}{wanted.shape}"
            )
        reference = wanted.reshape(len(wanted), -1).astype(np.float64)
        gaps = np.abs(found[name].reshape(reference.shape) - reference).max(axis=1)
        if name in rounded:  # a float within the tolerance may still round the other way
            error, limit = gaps.max(), 1.0
        else:
            peaks = np.maximum(np.abs(reference).max(axis=1), 1e-6)
            error, limit = (gaps / peaks).max(), tolerance
            errors[name] = float(error)
        if not error <= limit:
            raise ZooError(
                f"{who} differs from PyTorch in {name} by {error:.2g}, where {limit:g} is allowed"
            )
    return errors
