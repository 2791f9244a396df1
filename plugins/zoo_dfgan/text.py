"""The text encoder: a bidirectional LSTM over word embeddings."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from zoo.plugin import BidirectionalLSTM
from zoo_dfgan.config import DFGANConfig


class Text(NamedTuple):
    words: Tensor  # [N, T, D], zero at padding
    sentence: Tensor  # [N, D]
    padding: Tensor  # bool [N, T]


class TextEncoder(nn.Module):
    def __init__(self, config: DFGANConfig) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(config.vocabulary), config.embedding_size)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        self.dropout = nn.Dropout(0.5)
        self.rnn = BidirectionalLSTM(config.embedding_size, config.text_size // 2)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Text:
        words, sentence = self.rnn(self.dropout(self.embedding(tokens)), lengths)
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return Text(words, sentence, positions >= lengths[:, None])
