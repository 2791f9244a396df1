"""Losses between sets: rows are paired by the Hungarian method, rows of padding included."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F


def _pairs(predictions: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
    """Both as [N, predicted, target, columns]."""
    return torch.broadcast_tensors(predictions[:, :, None], targets[:, None])


def _matched(costs: Tensor) -> Tensor:
    """The cheapest pairing's total, averaged over the batch. NaN gets through, to be noticed."""
    tables = costs.detach().nan_to_num().cpu().numpy()
    partners = np.array([linear_sum_assignment(table)[1] for table in tables])
    return (
        costs.gather(2, torch.as_tensor(partners, device=costs.device)[..., None])
        .sum((1, 2))
        .mean()
    )


def hungarian_huber(predictions: Tensor, targets: Tensor) -> Tensor:
    """The paper's loss."""
    ours, theirs = _pairs(predictions, targets)
    return _matched(F.huber_loss(ours, theirs, reduction="none").mean(dim=3))


def hungarian_cross_entropy(logits: Tensor, targets: Tensor, coordinates: int) -> Tensor:
    """Cross-entropy, and a real object's absolute position error.

    A rare class's sigmoid saturates at zero, where a squared error no longer moves it. This does.
    """
    ours, theirs = _pairs(logits, targets)
    errors = (ours.sigmoid() - theirs)[..., :coordinates].abs().mean(dim=3)
    entropies = F.binary_cross_entropy_with_logits(ours, theirs, reduction="none")
    return _matched(entropies[..., coordinates:].mean(dim=3) + errors * theirs[..., -1])
