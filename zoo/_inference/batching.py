"""Joining the outputs of a call's batches, back into the order of its items."""

from collections.abc import Sequence

import numpy as np

from zoo._signature.columns import column
from zoo._signature.encoded import Encoded
from zoo._signature.inputs import Input
from zoo._signature.outputs import Output


def _padded_axes(kind: Input, encoded: Encoded) -> dict[int | str, np.ndarray]:
    """For each axis that is padded, a column with the items' own lengths along it."""
    return {kind.tensors()[name].shape[1]: encoded.tensors[name] for name in kind.padding()}


def joined(
    output: Output,
    parts: Sequence[np.ndarray],
    batches: Sequence[Sequence[int]],
    kind: Input,
    encoded: Encoded,
) -> np.ndarray:
    """One output's column. What it has for padding is left out."""
    padded = _padded_axes(kind, encoded)
    unpadded = padded.keys().isdisjoint(output.shape)
    if unpadded and len(parts) == 1 and batches[0] == sorted(batches[0]):
        return parts[0]
    order = np.argsort(np.concatenate(batches))
    if unpadded and len({part.shape[1:] for part in parts}) == 1:
        whole = np.concatenate(parts)
        return whole if (order[:-1] < order[1:]).all() else whole[order]
    rows, items = [row for part in parts for row in part], []
    for index, place in enumerate(order):
        ends = (len(padded[axis][index]) if axis in padded else None for axis in output.shape)
        items.append(rows[place][tuple(map(slice, ends))])
    return column(items)
