"""Slot Attention on the CPU: the bundle beside PyTorch, and commands on few and many files."""

import tempfile
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

import zoo
from timing import ZOO, measure, medians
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
        model = (zoo.load if zoo.list_models(name) else zoo.build)(name, device="cpu")
        forms = {"bundle": zoo.load(zoo.export(model, work / name), device="cpu"), "PyTorch": model}
        for count in counts:
            print(f"{name}, {count} pictures")
            shape = (count, *model.signature.tensors()["pixels"].shape[1:])
            pixels = np.random.RandomState(0).randint(256, size=shape, dtype=np.uint8)
            medians({title: lambda m=form, x=pixels: m(x) for title, form in forms.items()}, 7)

    name = next(iter(MODELS))
    for title, path in write_pictures(work).items():
        print(f"zoo run, {title}")
        call = [path, "--device", "cpu", "-o", work / "out.png"]
        forms = {"bundle": [work / name, *call], "PyTorch": [name, *call]}
        medians({form: lambda a=args: measure(ZOO, "run", *a) for form, args in forms.items()}, 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
