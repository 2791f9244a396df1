"""The optimisers that the training settings describe."""

from collections.abc import Callable

from torch import nn
from torch.optim import AdamW, Muon, Optimizer

from zoo._architecture import Training


def optimizers(
    module: nn.Module, training: Training, hidden: Callable[[str], bool]
) -> list[Optimizer]:
    """Adam. With `muon_rate`, Muon takes over the matrices whose names are `hidden`."""
    matrices, rest = [], []
    for name, weight in module.named_parameters():
        if training.muon_rate and weight.ndim == 2 and hidden(name):
            matrices.append(weight)
        elif weight.requires_grad:
            rest.append(weight)
    adam = AdamW(rest, training.learning_rate, weight_decay=0, fused=True)
    if not matrices:
        return [adam]
    decay = training.muon_decay
    return [adam, Muon(matrices, training.muon_rate, decay, adjust_lr_fn="match_rms_adamw")]
