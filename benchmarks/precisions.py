"""The bundled models' scores in each precision.

python benchmarks/precisions.py --data DATA
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import zoo
from dfgan_quality import ColouredScorer
from fashion_quality import data_option, judge_option
from workloads import FAST_DIT

CHOICES = {"fp32": {"target": "cpu"}, "fp16": {"target": "cuda"}, "int8": {"precision": "int8"}}


@click.command(help=__doc__)
@data_option
@judge_option
def main(data: Path, cache: Path) -> None:
    coloured, asked = ColouredScorer(data, cache, 1000), np.arange(1000) % 10
    scorers: dict[str, Callable[[zoo.Model], dict[str, float]]] = {
        "dit-fashion": lambda model: coloured.grey(model(asked, seed=0)["image"][..., 0], asked),
        "dfgan-fashion": coloured,
        "slot-attention-tetrominoes": lambda model: zoo.evaluate(model, "tetrominoes", count=2000),
    }
    scorers["slot-attention-tetrominoes-set"] = scorers["slot-attention-tetrominoes"]
    for name, score in scorers.items():
        for title, choices in (
            CHOICES | ({"fast": FAST_DIT} if name == "dit-fashion" else {})
        ).items():
            with tempfile.TemporaryDirectory() as folder:
                bundle = zoo.load(zoo.export(name, folder, **choices))
                share = {"share": bundle.manifest.reduced_share}
                print(name, title, bundle.device, json.dumps(share | score(bundle)), flush=True)


if __name__ == "__main__":
    main()
