"""An aid for short runs, and not the paper's: the generator also redraws real pictures.

An encoder infers their noise, as in a variational auto-encoder. Every pixel then teaches the
generator, and its noise has to account for all the variety of the data.
"""

import torch
from torch import Tensor, nn

from zoo_dfgan.config import DFGANConfig
from zoo_dfgan.generator import Generator
from zoo_dfgan.image_encoders import SmallEncoder
from zoo_dfgan.text import Text

_HIDDEN = 128
_NATS = 1536  # what a mean absolute error of 1 is worth


class Redrawer(nn.Module):
    def __init__(self, generator: Generator, config: DFGANConfig) -> None:
        super().__init__()
        self.generator = generator
        self.encoder = SmallEncoder(_HIDDEN)
        self.encoder.regions.requires_grad_(False)  # unused
        self.posterior = nn.Sequential(
            nn.Linear(_HIDDEN + config.text_size, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, 2 * config.noise_size),
        )

    def forward(self, noise: Tensor, text: Text, real: Tensor | None = None) -> tuple[Tensor, ...]:
        """Pictures. Given `real` ones, the first redraw those, and the loss of that follows."""
        if real is None:
            return self.generator(noise, text)[:1]
        count = len(real)
        seen = torch.cat([self.encoder(real)[1], text.sentence[:count]], dim=1)
        mean, log_spread = self.posterior(seen).float().chunk(2, dim=1)
        inferred = mean + log_spread.exp() * noise[:count]
        pictures = self.generator(torch.cat([inferred, noise[count:]]), text)[0]
        nats = ((mean.square() + (2 * log_spread).exp() - 1) / 2 - log_spread).sum(dim=1)
        return pictures, (pictures[:count] - real).abs().mean() + nats.mean() / _NATS
