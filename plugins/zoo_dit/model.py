"""The module that a DiT config describes: the network alone, or with its VAE."""

from zoo_dit.config import DiTConfig, VAEConfig
from zoo_dit.network import DiT
from zoo_dit.vae import VAE


class LatentDiT(DiT):
    """A DiT on latents. It carries the frozen VAE that turns them into pictures."""

    def __init__(self, config: DiTConfig, vae: VAEConfig) -> None:
        super().__init__(config)
        self.vae = VAE(vae, config.in_channels).requires_grad_(False)


def build(config: DiTConfig) -> DiT:
    return LatentDiT(config, config.vae) if config.vae else DiT(config)
