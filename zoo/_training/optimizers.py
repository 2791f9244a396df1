"""The optimisers that the training settings describe."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from torch.optim import AdamW, Muon, Optimizer

from zoo._architecture import Training


def _reshape(weight: Tensor, shape: Sequence[int]) -> None:
    gradient, weight.grad = weight.grad, None
    weight.data = weight.data.reshape(shape)
    weight.grad = None if gradient is None else gradient.reshape(shape)


@contextmanager
def _as_matrices(weights: Sequence[Tensor]) -> Iterator[None]:
    kernels = [(weight, weight.shape) for weight in weights if weight.ndim > 2]
    for weight, shape in kernels:
        _reshape(weight, (shape[0], -1))
    try:
        yield
    finally:
        for weight, shape in kernels:
            _reshape(weight, shape)


class _KernelMuon(Muon):
    """PyTorch's takes only matrices. A kernel is one too, with a row for each output."""

    def __init__(self, weights: Sequence[Tensor], training: Training, momentum: float) -> None:
        with _as_matrices(weights):
            rate, decay = training.muon_rate, training.muon_decay
            super().__init__(weights, rate, decay, momentum, adjust_lr_fn="match_rms_adamw")

    def step(self, closure: Any = None) -> Any:
        with _as_matrices(self.param_groups[0]["params"]):
            return super().step(closure)  # type: ignore[no-untyped-call]


def optimizers(
    module: nn.Module,
    training: Training,
    hidden: Callable[[str], bool],
    betas: tuple[float, float] = (0.9, 0.999),
    momentum: float = 0.95,
) -> list[Optimizer]:
    """Adam. With `muon_rate`, Muon takes over the matrices and kernels whose names are `hidden`."""
    matrices, rest = [], []
    for name, weight in module.named_parameters():
        if training.muon_rate and weight.ndim >= 2 and hidden(name):
            matrices.append(weight)
        elif weight.requires_grad:
            rest.append(weight)
    adam = AdamW(rest, training.learning_rate, betas, weight_decay=0, fused=True)
    return [adam, _KernelMuon(matrices, training, momentum)] if matrices else [adam]
