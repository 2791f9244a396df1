"""Slot Attention on the CPU: the bundle beside PyTorch, and commands on few and many files."""

import tempfile
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from timing import both_forms, medians, time_run
from zoo_slot_attention.tetrominoes import scene

MODELS = {
    "slot-attention-tetrominoes": (1, 256),
    "slot-attention-tetrominoes-set": (1, 256),
    "slot-attention-clevr": (1, 4),  # a preset, so its weights are random
}


def write_pictures(work: Path) -> dict[str, Path]:
    (work / "many").mkdir()
    for index in range(1000):
        Image.fromarray(scene(Random(index)).picture).save(work / "many" / f"{index}.png")
    grain = np.random.RandomState(0).randint(256, size=(750, 1000, 3), dtype=np.uint8)
    Image.fromarray(grain).resize((4000, 3000)).save(work / "photo.jpg")
    return {
        "one scene": work / "many" / "0.png",
        "a 12 MP photograph": work / "photo.jpg",
        "1,000 scenes": work / "many",
    }


def main(work: Path) -> None:
    for name, counts in MODELS.items():
        forms = both_forms(name, work / name)
        model = forms["PyTorch"]
        for count in counts:
            print(f"{name}, {count} pictures")
            shape = (count, *model.signature.tensors()["pixels"].shape[1:])
            pixels = np.random.RandomState(0).randint(256, size=shape, dtype=np.uint8)
            medians({title: lambda m=form, x=pixels: m(x) for title, form in forms.items()}, 7)

    name = next(iter(MODELS))
    for title, path in write_pictures(work).items():
        print(f"zoo run, {title}")
        time_run(name, work / name, [path])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
