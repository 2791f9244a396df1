"""Caption and noise to picture. Two stages, since a GPU can replay the generator but no LSTM."""

from torch import Tensor, nn

from zoo.plugin import Stage
from zoo_dfgan.generator import DFGAN, Generator
from zoo_dfgan.text import Text


class Generate(nn.Module):
    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(
        self, noise: Tensor, words: Tensor, sentence: Tensor, padding: Tensor
    ) -> tuple[Tensor, ...]:
        return self.generator(noise, Text(words, sentence, padding))


def stages(model: DFGAN) -> list[Stage]:
    outputs = ["pixels", "attention"] if model.config.word_attention else ["pixels"]
    return [
        Stage("read", model.text, ["tokens", "lengths"], Text._fields),
        Stage("generate", Generate(model.generator), ["noise", *Text._fields], outputs),
    ]
