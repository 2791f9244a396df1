"""How a DiT trains: its batches, its loss and its optimisers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from zoo.plugin import Batch, Objective, Recipe, ZooError, labelled_pictures, optimizers
from zoo_dit.config import DiTConfig, DiTTraining
from zoo_dit.loss import DiffusionLoss
from zoo_dit.model import LatentDiT, build
from zoo_dit.network import DiT
from zoo_dit.vae_files import load_pinned_vae


def _starting_point(config: DiTConfig, start: DiT | None) -> DiT:
    module = build(config)
    if start is not None:
        # A class that the model knows keeps its row; a new one starts as the null class.
        known = {name: row for row, name in enumerate(start.config.labels)}
        same = config.labels == start.config.labels
        rows = [row if same else known.get(name, -1) for row, name in enumerate(config.labels)]
        table = start.condition.labels.weight[[*rows, -1]]
        module.load_state_dict(start.state_dict() | {"condition.labels.weight": table})
    elif isinstance(module, LatentDiT):
        load_pinned_vae(module.vae)
    return module


def _hidden(name: str) -> bool:
    """The blocks' attention and MLP layers."""
    return name.startswith("blocks.") and "modulation" not in name


def recipe(config: DiTConfig, training: DiTTraining, data: Path, start: DiT | None) -> Recipe:
    pictures = labelled_pictures(data)
    config = replace(config, labels=pictures.names or config.labels)
    null = len(config.labels)
    if (classes := pictures.labels.max() + 1) != null:
        raise ZooError(
            f"{data} has {classes} classes without names, and the model has {null} labels. "
            'Name them with --set \'labels=["first", "second", ...]\'.'
        )
    module = _starting_point(config, start)
    diffusion = DiffusionLoss(config)

    def batch(indices: Sequence[int]) -> Batch:
        pixels = pictures.pixels(indices, config.image_size, config.image_channels)
        x = torch.tensor(pixels) / 127.5 - 1
        if training.flip:
            x = torch.where(torch.rand(len(x), 1, 1, 1) < 0.5, x.flip(3), x)
        return {"pixels": x.contiguous(), "labels": torch.tensor(pictures.labels[list(indices)])}

    def loss(network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        x0, labels = batch["pixels"], batch["labels"]
        if isinstance(module, LatentDiT):
            x0 = module.vae.sample_latents(x0)
        dropped = torch.rand(labels.shape, device=x0.device) < training.label_dropout
        t = torch.randint_like(labels, config.timesteps)
        terms = diffusion.to(x0.device)(
            network, x0, t, labels.masked_fill(dropped, null), torch.randn_like(x0)
        )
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
