"""DF-GAN on the CPU: the bundle beside PyTorch, and commands on few and many captions."""

import tempfile
from pathlib import Path

from timing import both_forms, medians, time_run

CAPTION = "a red bird on a white background"
MODELS = {"dfgan-fashion": (1, 256), "dfgan-cub": (1, 8)}  # the preset's weights are random


def main(work: Path) -> None:
    for name, counts in MODELS.items():
        forms = both_forms(name, work / name)
        model = forms["PyTorch"]
        known = " ".join(w for w in CAPTION.split() if w in model.signature.input.vocabulary)
        for count in counts:
            print(f"{name}, {count} pictures")
            captions = [known] * count
            medians({title: lambda m=form, x=captions: m(x) for title, form in forms.items()}, 5)

    name = next(iter(MODELS))
    for count in (1, 1000):
        print(f"zoo run, {count} captions")
        time_run(name, work / name, [CAPTION] * count)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
