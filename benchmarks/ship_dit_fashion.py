"""Score a run of the dit-fashion-mnist preset, after `zoo fit-sampler`, and package it."""

from dataclasses import replace
from pathlib import Path

import click
import numpy as np

import zoo
import zoo_dit
from fashion_classifier import read_split, trained_judge
from fashion_quality import Scorer, balanced, data_option, judge_option
from shipping import FASHION_CREDIT, hardware_option, ship
from zoo._plugins.blueprint import Blueprint
from zoo_dit.presets import PRESETS

NOTES = """\
The scores are of 1,000 samples, 100 of each class, with seed 0 and the default options. Those \
that start with test_set are of 1,000 real test pictures. The judge is a separately trained CNN. \
The Frechet distance is to the training set, on the judge's 128 features. The other distances are \
Euclidean, on pixels from 0 to 1.

Trained on {hardware}, on {credit}"""


@click.command(help=__doc__)
@click.argument("run", type=Path)
@hardware_option
@data_option
@judge_option
def main(run: Path, hardware: str, data: Path, cache: Path) -> None:
    scorer = Scorer(trained_judge(data, cache), read_split(data, "train")[0])

    def score(folder: Path) -> dict[str, float]:
        asked = np.arange(1000) % 10
        metrics = scorer(zoo.load(folder)(asked, seed=0)["image"][..., 0], asked)
        real = scorer(*balanced(*read_split(data, "t10k"), 1000))
        return metrics | {f"test_set_{name}": value for name, value in real.items()}

    preset = PRESETS["dit-fashion-mnist"].config  # it has the current defaults of the options
    ship(
        run,
        zoo_dit,
        "dit-fashion",
        score,
        ("accuracy", "frechet_distance"),
        replace(preset, fitted_steps=Blueprint.read(run).config.fitted_steps),
        description="A toy for offline use: grey garments at 28 px",
        notes=NOTES.format(hardware=hardware, credit=FASHION_CREDIT),
    )


if __name__ == "__main__":
    main()
