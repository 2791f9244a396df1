"""`zoo fit-sampler`. It imports torch only when it is called."""

from __future__ import annotations

from pathlib import Path

from zoo._api.arguments import PathName, absolute_path, check_counts
from zoo._formats.folder import CONFIG, WEIGHTS
from zoo._store.locate import ModelName, model_folder
from zoo._utils.errors import expected_failures
from zoo._utils.files import locked, require_vacant, staged_folder


@expected_failures()
def fit_sampler(
    model: ModelName, output: PathName, *, steps: int = 5, device: str = "auto"
) -> Path:
    """Copy a diffusion model, with a sampler of few steps that is searched for its weights.

    It takes no data. The copy has the same weights and defaults, and the option `sampler="fitted"`.

    Args:
        model: A name or a folder.
        output: A new or empty folder.
        steps: Of the new sampler.
        device: `auto`, `cpu` or `cuda[:N]`.

    Example:
        zoo.fit_sampler("my-dit", "quick", steps=6)
    """
    check_counts(steps=steps)
    source, folder = model_folder(model, "fit a sampler to"), absolute_path(output)
    from zoo._torch.model import TorchModel
    from zoo._torch.weights import read_checkpoint, write_folder

    with locked(folder):
        require_vacant(folder)
        loaded = TorchModel.load(source, device)
        blueprint = loaded.blueprint
        config = blueprint.plugin.call(
            "zoo_fit_sampler", module=loaded.module, config=blueprint.config, steps=steps
        )
        with staged_folder(folder, CONFIG) as scratch:
            write_folder(scratch, blueprint.with_config(config), read_checkpoint(source / WEIGHTS))
    return Path(output).expanduser()
