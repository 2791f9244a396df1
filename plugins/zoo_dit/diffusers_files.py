"""The files that diffusers saves for one component: a JSON config, and weights."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from zoo.plugin import ZooError, read_checkpoint, state_dict


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ZooError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict):
        raise ZooError(f"{path} does not hold a JSON object.")
    return content


def read_config(
    path: Path, supported: Mapping[str, Collection[Any]], names: Mapping[str, str]
) -> dict[str, Any]:
    """The values of `names`, under our names. A setting that we would not honour is refused."""
    config = read_json(path)
    for key, values in supported.items():
        if key in config and config[key] not in values:
            raise ZooError(
                f"{path} has {key} = {config[key]!r:.40}, which a DiT here cannot follow. "
                f"It takes {' or '.join(map(repr, values))}."
            )
    return {ours: config[key] for key, ours in names.items() if config.get(key) is not None}


def read_weights(folder: Path) -> dict[str, Tensor]:
    """From one file or from shards; the plain file before a variant, safetensors before pickle."""
    for variant in ("", ".fp16"):
        for suffix in ("safetensors", "bin"):
            single = folder / f"diffusion_pytorch_model{variant}.{suffix}"
            shards = sorted(folder.glob(f"diffusion_pytorch_model{variant}-*-of-*.{suffix}"))
            if paths := [single] if single.exists() else shards:
                parts = (state_dict(read_checkpoint(path), path) for path in paths)
                return {key: tensor for part in parts for key, tensor in part.items()}
    raise ZooError(f"{folder} has no diffusion_pytorch_model.safetensors or .bin.")
