"""Deep fusion: affine maps of the features, steered by the sentence and by attention to words."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo_dfgan.text import Text

SLOPE = 0.2


class Steering(nn.Module):
    """The MLP that gives an affine's scale or its shift. It starts as the constant `start`.

    Its first layer is split: `linear1` reads the noise and the sentence, once for a picture, and
    `context` reads each region's words.
    """

    def __init__(self, condition: int, width: int, attends: bool, start: float) -> None:
        super().__init__()
        self.linear1 = nn.Linear(condition, width)
        self.context = nn.Linear(width, width, bias=False) if attends else None
        self.linear2 = nn.Linear(width, width)
        nn.init.zeros_(self.linear2.weight)
        nn.init.constant_(self.linear2.bias, start)

    def forward(self, condition: Tensor, attended: tuple[Tensor, Tensor] | None) -> Tensor:
        """[N, C, 1, 1]; or [N, C, regions], given words [N, T, C] and shares [N, T, regions]."""
        hidden = self.linear1(condition)
        if self.context is None or attended is None:
            return self.linear2(hidden.relu())[:, :, None, None]
        words, shares = attended
        # The shares sum to 1, so the whole first layer can be applied to the few words instead.
        regions = (self.context(words) + hidden[:, None]).mT @ shares
        weight = self.linear2.weight.expand(regions.shape[0], -1, -1)
        return torch.baddbmm(self.linear2.bias[:, None], weight, regions.relu())


class Affine(nn.Module):
    def __init__(self, condition: int, width: int, word_size: int | None) -> None:
        super().__init__()
        self.project = nn.Linear(word_size, width, bias=False) if word_size else None
        self.gamma = Steering(condition, width, bool(word_size), start=1)
        self.beta = Steering(condition, width, bool(word_size), start=0)

    def forward(self, h: Tensor, condition: Tensor, text: Text) -> tuple[Tensor, Tensor | None]:
        """From [N, C, H, W]: the new features, and any shares of the words [N, T, H, W]."""
        if self.project is None:
            return self.gamma(condition, None) * h + self.beta(condition, None), None
        words, regions = self.project(text.words), h.flatten(2)
        shares = (words @ regions).masked_fill(text.padding[:, :, None], -torch.inf).softmax(dim=1)
        attended = words, shares
        regions = self.gamma(condition, attended) * regions + self.beta(condition, attended)
        return regions.unflatten(2, h.shape[2:]), shares.unflatten(2, h.shape[2:])


class Fusion(nn.Module):
    """Two affines. With `word_size`, each has its own attention."""

    def __init__(self, condition: int, width: int, word_size: int | None = None) -> None:
        super().__init__()
        self.affines = nn.ModuleList(Affine(condition, width, word_size) for _ in range(2))

    def forward(self, x: Tensor, condition: Tensor, text: Text) -> tuple[Tensor, list[Tensor]]:
        """From [N, C, H, W]: the new features, and each attention's maps [N, T, H, W]."""
        maps = []
        for affine in self.affines:
            x, shares = affine(x, condition, text)
            x = F.leaky_relu(x, SLOPE)
            if shares is not None:
                maps.append(shares)
        return x, maps
