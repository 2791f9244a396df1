"""From a new process to the first result: each bundled model's bundle beside PyTorch."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import zoo
from timing import ZOO, measure, medians

INPUTS = {
    "slot-attention-photos": "examples/cat.jpg",
    "dit-fashion": "sneaker",
    "dfgan-fashion": "a red sneaker on a white background",
    "slot-attention-tetrominoes": "examples/tetrominoes.png",
    "slot-attention-tetrominoes-set": "examples/tetrominoes.png",
}


def main(work: Path) -> None:
    commands = {"import torch": [sys.executable, "-c", "import torch"], "zoo list": [ZOO, "list"]}
    for name, given in INPUTS.items():
        for form, model in {"bundle": zoo.export(name, work / name), "PyTorch": name}.items():
            run = [ZOO, "run", model, given, "--device", "cpu", "-o", work / "out.png"]
            commands[f"{name}, {form}"] = run
    times = medians({title: partial(measure, *command) for title, command in commands.items()}, 5)
    for title, time in times.items():
        print(f"{title:<44}{time / 1000:6.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
