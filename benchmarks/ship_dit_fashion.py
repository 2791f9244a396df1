"""Score a finished run of the dit-fashion-mnist preset, and put it in the package.

Prints the lines of its entry in registry.toml that change.
"""

import shutil
from pathlib import Path

import click
import numpy as np
from safetensors.torch import load_file

import zoo
import zoo_dit
from fashion_judge import read_split, trained_judge
from fashion_quality import Scorer, balanced, data_option, judge_option
from zoo._files import describe_files
from zoo._folder import WEIGHTS, Blueprint
from zoo._weights import write_folder
from zoo_dit.presets import PRESETS

FOLDER = Path(zoo_dit.__file__).parent / "pretrained" / "dit-fashion"
NOTES = """\
The scores are of 1,000 samples, 100 of each class, with seed 0 and the default options. Those \
that start with test_set are of 1,000 real test pictures. The judge is a separately trained CNN. \
The Frechet distance is to the training set, on the judge's 128 features. The other distances are \
Euclidean, on pixels from 0 to 1.

Trained on {hardware}, on Fashion-MNIST: copyright 2017 Zalando SE, published by Zalando Research \
under the MIT licence."""


@click.command(help=__doc__)
@click.argument("run", type=Path)
@click.option("--hardware", required=True, help="What it was trained on, for the card.")
@data_option
@judge_option
def main(run: Path, hardware: str, data: Path, cache: Path) -> None:
    # The preset has the current sampling defaults.
    blueprint = Blueprint.read(run).with_config(PRESETS["dit-fashion-mnist"].config)
    weights = load_file(run / WEIGHTS)
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    write_folder(FOLDER, blueprint.record, weights)

    score = Scorer(trained_judge(data, cache), read_split(data, "train")[0])
    asked = np.arange(1000) % 10
    metrics = score(zoo.load(FOLDER)(asked, seed=0)["image"][..., 0], asked)
    real = score(*balanced(*read_split(data, "t10k"), 1000))
    record = blueprint.with_record(
        description="A small DiT: Fashion-MNIST garments at 28 px",
        license="mit",
        metrics=metrics | {f"test_set_{name}": value for name, value in real.items()},
        notes=NOTES.format(hardware=hardware),
    ).record
    write_folder(FOLDER, record, weights)

    print(f"metrics = {{ accuracy = {metrics['accuracy']}, ", end="")
    print(f"frechet_distance = {metrics['frechet_distance']} }}")
    for name, info in describe_files(FOLDER, (path.name for path in FOLDER.iterdir())).items():
        print(f'"{name}" = {{ size = {info.size}, sha256 = "{info.sha256}" }}')


if __name__ == "__main__":
    main()
