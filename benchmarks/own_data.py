"""Training on a user's own folder: fine-tuning on new classes, and memory against the data's size.

python benchmarks/own_data.py tune     # writes docs/fine-tuned.png
python benchmarks/own_data.py memory
"""

import math
import tempfile
from pathlib import Path
from random import Random

import click
from PIL import Image, ImageDraw

import zoo
from timing import ZOO, measure


def drawing(shape: str, random: Random, side: int) -> Image.Image:
    picture = Image.new("L", (side, side))
    pen, level = ImageDraw.Draw(picture), random.randint(140, 255)
    x, y = (side * random.uniform(0.45, 0.55) for _ in range(2))
    radius, turn = side * random.uniform(0.3, 0.45), random.uniform(-0.3, 0.3)
    if shape == "ring":
        pen.circle((x, y), radius, outline=level, width=int(radius * random.uniform(0.2, 0.5)))
    else:
        tips = [(turn + i * math.pi / 5, radius * (0.45 if i % 2 else 1.1)) for i in range(10)]
        pen.polygon([(x + r * math.sin(a), y - r * math.cos(a)) for a, r in tips], level)
    return picture


def write_data(root: Path, count: int, side: int) -> Path:
    """Stars and rings in a folder each, with a table of captions."""
    random, rows = Random(count), ["file_name,text"]
    for index in range(count):
        shape = ("star", "ring")[index % 2]
        (root / shape).mkdir(parents=True, exist_ok=True)
        drawing(shape, random, side).save(root / shape / f"{index}.png", compress_level=1)
        rows.append(f"{shape}/{index}.png,a white {shape} on black")
    (root / "metadata.csv").write_text("\n".join(rows))
    return root


def tune(work: Path) -> None:
    data, test = (write_data(work / "data" / n, c, 96) for n, c in (("train", 200), ("test", 400)))
    seconds, _ = measure(
        ZOO, "train", "dit-fashion", "--data", data, "-o", work / "m", "--steps", 1200
    )
    print(f"{seconds:.0f} s", zoo.evaluate(work / "m", test.parent))
    zoo.load(work / "m")(["star"] * 8 + ["ring"] * 8, seed=0).save("docs/fine-tuned.png", zoom=3)


def memory(work: Path) -> None:
    for count in (10_000, 100_000):
        data = write_data(work / str(count), count, 32)
        for preset in (
            "dit-fashion-mnist",
            "dfgan-fashion-mnist",
            "slot-attention-tetrominoes-quick",
        ):
            output = work / f"{preset}-{count}"
            seconds, peak = measure(
                ZOO, "train", preset, "--data", data, "-o", output, "--steps", 5
            )
            print(f"{preset:<36}{count:>8,}{seconds:6.0f} s{peak * 1000:7.0f} MB", flush=True)


@click.command(help=__doc__)
@click.argument("what", type=click.Choice(["tune", "memory"]))
def main(what: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        {"tune": tune, "memory": memory}[what](Path(folder))


if __name__ == "__main__":
    main()
