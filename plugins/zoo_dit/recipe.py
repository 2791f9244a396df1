"""How a DiT trains: its batches, its loss and its optimisers."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from zoo.plugin import Batch, Objective, Recipe, ZooError, item_draw, labelled_pictures, optimizers
from zoo_dit.config import DiTConfig, DiTTraining
from zoo_dit.latents import LatentCache
from zoo_dit.loss import DiffusionLoss
from zoo_dit.model import LatentDiT, build
from zoo_dit.network import DiT
from zoo_dit.vae_files import load_pinned_vae


def _starting_point(config: DiTConfig, start: DiT | None) -> DiT:
    module = build(config)
    if start is not None:
        # A class that the model knows keeps its row. A new one starts from the null class's, as
        # far off as the known ones are, so that the network can tell it apart from the first step.
        known = {name: row for row, name in enumerate(start.config.labels)}
        same = config.labels == start.config.labels
        rows = [row if same else known.get(name, -1) for row, name in enumerate(config.labels)]
        old = start.condition.labels.weight.detach()
        table, new = old[[*rows, -1]], [index for index, row in enumerate(rows) if row < 0]
        table[new] += (old[:-1] - old[-1]).square().mean().sqrt() * torch.randn_like(table[new])
        module.load_state_dict(start.state_dict() | {"condition.labels.weight": table})
    elif isinstance(module, LatentDiT):
        load_pinned_vae(module.vae)
    return module


def _hidden(name: str) -> bool:
    """The blocks' attention and MLP layers."""
    return name.startswith("blocks.") and "modulation" not in name


def recipe(
    config: DiTConfig, training: DiTTraining, data: Path, start: DiT | None, scratch: Path
) -> Recipe:
    pictures = labelled_pictures(data, config.image_size, config.image_channels, scratch)
    config = replace(config, labels=pictures.names or config.labels)
    null = len(config.labels)
    if (classes := pictures.labels.max() + 1) != null:
        raise ZooError(
            f"{data} has {classes} classes without names, and the model has {null} labels. "
            'Name them with --set \'labels=["first", "second", ...]\'.'
        )
    module = _starting_point(config, start)
    diffusion = DiffusionLoss(config)

    cache = None
    if isinstance(module, LatentDiT):
        weights = zlib.crc32(module.vae.encoder.conv_in.weight.numpy().tobytes())
        version = f"{pictures.version} {weights} {config.vae} {config.latent_shape}"
        cache = LatentCache(module.vae, config.latent_shape, scratch / "latents", version)

    def pixels(numbers: Sequence[int]) -> Tensor:
        """Picture i is number 2i, and its mirror image 2i + 1."""
        x = torch.tensor(pictures.pixels(number // 2 for number in numbers)) / 127.5 - 1
        mirrored = torch.tensor(numbers)[:, None, None, None] % 2 == 1
        return torch.where(mirrored, x.flip(3), x).contiguous()

    def batch(indices: Sequence[int]) -> Batch:
        def normal() -> Tensor:
            return item_draw(lambda n: torch.randn(n, *config.latent_shape), len(indices))

        numbers = 2 * torch.tensor(indices)
        if training.flip:
            numbers += item_draw(torch.rand, len(indices)) < 0.5
        if cache:
            mean, deviation = cache(numbers.tolist(), pixels).unbind(1)
        x0 = mean + deviation * normal() if cache else pixels(numbers.tolist())
        dropped = item_draw(torch.rand, len(indices)) < training.label_dropout
        return {
            "x0": x0,
            "labels": torch.tensor(pictures.labels[list(indices)]).masked_fill(dropped, null),
            "t": item_draw(lambda n: torch.randint(config.timesteps, (n,)), len(indices)),
            "noise": normal(),
        }

    def loss(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        parts = (batch[name] for name in ("x0", "t", "labels", "noise"))
        terms = diffusion.to(batch["x0"].device)(network, *parts)
        return {name: term.mean() for name, term in terms.items()}

    shown = list(range(min(null, 4 if config.vae else 10)))
    return Recipe(
        config=config,
        module=module,
        objectives=[Objective(module, loss, optimizers(module, training, _hidden))],
        size=len(pictures.labels),
        batch=batch,
        fingerprint=pictures.fingerprint,
        preview=shown if config.vae else shown * 2,
    )
