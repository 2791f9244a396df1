"""The bundled models' scores in each precision.

python benchmarks/precisions.py --data DATA
"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np

import zoo
from dfgan_quality import ColouredScorer
from fashion_quality import data_option, judge_option

CHOICES = {"fp32": {"target": "cpu"}, "fp16": {"target": "cuda"}, "int8": {"precision": "int8"}}
FITTED = {"settings": {"sampler": "fitted"}}
FEWER = {"fitted": FITTED, "fitted, int8": FITTED | {"precision": "int8"}}


@click.command(help=__doc__)
@data_option
@judge_option
@click.option("--seed", default=0)
@click.option("--only", multiple=True, help="The models and the titles of the rows to score.")
def main(data: Path, cache: Path, seed: int, only: list[str]) -> None:
    coloured, asked = ColouredScorer(data, cache, 1000), np.arange(1000) % 10
    scenes = partial(zoo.evaluate, data="tetrominoes", count=2000, seed=seed)
    scorers: dict[str, Callable[[zoo.Model], dict[str, float]]] = {
        "dit-fashion": lambda dit: coloured.grey(dit(asked, seed=seed)["image"][..., 0], asked),
        "dfgan-fashion": partial(coloured, seed=seed),
        "slot-attention-tetrominoes": scenes,
        "slot-attention-tetrominoes-set": scenes,
    }
    for name, score in scorers.items():
        for title, choices in (CHOICES | (FEWER if name == "dit-fashion" else {})).items():
            if only and not {name, title} <= set(only):
                continue
            with tempfile.TemporaryDirectory() as folder:
                bundle = zoo.load(zoo.export(name, folder, **choices))
                share = {"share": bundle.manifest.reduced_share}
                print(name, title, bundle.device, json.dumps(share | score(bundle)), flush=True)


if __name__ == "__main__":
    main()
