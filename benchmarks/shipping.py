"""Putting a finished training run into a plugin's package."""

import shutil
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import click
from safetensors.torch import load_file

from zoo._files import describe_files
from zoo._folder import WEIGHTS, Blueprint
from zoo._registry import Entry, entry_text
from zoo._weights import write_folder

FASHION_CREDIT = (
    "Fashion-MNIST: copyright 2017 Zalando SE, published by Zalando Research under the MIT licence."
)

hardware_option = click.option("--hardware", required=True, help="What it was trained on.")


def ship(
    run: Path,
    package: ModuleType,
    name: str,
    score: Callable[[Path], dict[str, float]],
    listed: tuple[str, ...],
    config: object = None,
    **about: str,
) -> None:
    """Write the model with its scores, and print its entry for registry.toml."""
    folder = Path(package.__file__).parent / "pretrained" / name
    blueprint, weights = Blueprint.read(run), load_file(run / WEIGHTS)
    blueprint = blueprint.with_config(config or blueprint.config)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    write_folder(folder, blueprint.record, weights)
    record = blueprint.with_record(
        plugin="plugzoo", license="mit", metrics=score(folder), **about
    ).record
    write_folder(folder, record, weights)

    brief = {"notes": "", "plugin": None, "metrics": {key: record.metrics[key] for key in listed}}
    files = describe_files(folder, (path.name for path in folder.iterdir()))
    source = f"package:{package.__name__}/pretrained/{name}"
    print(entry_text(name, Entry(**record.about() | brief, source=source, files=files)))
