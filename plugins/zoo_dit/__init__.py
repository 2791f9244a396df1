"""The `dit` plugin. Torch is imported inside the hooks, so that listing stays instant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoo import plugin
from zoo_dit.config import DiTConfig, DiTTraining, VAEConfig
from zoo_dit.presets import PRESETS
from zoo_dit.signature import signature

if TYPE_CHECKING:
    from torch import Tensor

    from zoo_dit.network import DiT


@plugin.hookimpl
def zoo_architectures() -> list[plugin.Architecture]:
    return [
        plugin.Architecture(
            name="dit",
            description="Diffusion Transformer: class-conditional pictures",
            paper="https://arxiv.org/abs/2212.09748",
            config=DiTConfig,
            signature=signature,
            presets=PRESETS,
            fine_tuning=DiTTraining(warmup=50, cooldown=0.5, clip=1.0),
        )
    ]


@plugin.hookimpl
def zoo_build(config: DiTConfig) -> DiT:
    from zoo_dit.model import build

    return build(config)


@plugin.hookimpl
def zoo_load_weights(module: DiT, folder: Path) -> None:
    plugin.load_weights(module, folder)


@plugin.hookimpl
def zoo_frozen_weights(folders: Sequence[Path]) -> dict[str, Tensor]:
    from zoo_dit.vae_files import PINNED_FILE, vae_weights

    weights = vae_weights(plugin.read_checkpoint(folders[0] / PINNED_FILE), VAEConfig())
    return {f"vae.{key}": tensor for key, tensor in weights.items()}


@plugin.hookimpl
def zoo_export(module: DiT, options: Mapping[str, plugin.Value]) -> list[plugin.Stage]:
    from zoo_dit.program import stages

    return stages(module, options)


@plugin.hookimpl
def zoo_import(paths: Sequence[Path], settings: Mapping[str, Any]) -> plugin.Imported:
    from zoo_dit.importing import import_files

    return import_files(paths, settings)


@plugin.hookimpl
def zoo_recipe(
    config: DiTConfig, training: DiTTraining, data: str, start: DiT | None, scratch: Path
) -> plugin.Recipe:
    from zoo_dit.recipe import recipe

    return recipe(config, training, Path(data), start, scratch)


@plugin.hookimpl
def zoo_fit_sampler(module: DiT, steps: int) -> DiTConfig:
    from zoo_dit.search import with_fitted_steps

    return with_fitted_steps(module, steps)


@plugin.hookimpl
def zoo_evaluate(
    model: plugin.Model,
    data: str,
    count: int | None,
    seed: int,
    options: Mapping[str, plugin.Value],
) -> dict[str, float]:
    from zoo_dit.evaluation import evaluate

    return evaluate(model, Path(data), count, seed, options)
