"""Draw the manual's pictures with the bundled models. Run it in the checkout's root."""

from PIL import Image

import zoo
from zoo_dfgan.garments import GARMENTS, UNSEEN_PAIRS, caption
from zoo_slot_attention.data import samples

ROWS, ZOOM = 4, 3


def columns(name: str, inputs: list[object], path: str) -> None:
    pictures = zoo.load(name)(inputs, seed=0)["image"]
    _, side, _, channels = pictures.shape
    grid = pictures.reshape(ROWS, -1, side, side, channels).swapaxes(1, 2)
    whole = grid.reshape(ROWS * side, -1, channels).repeat(ZOOM, 0).repeat(ZOOM, 1)
    Image.fromarray(whole.squeeze()).save(path, optimize=True)


if __name__ == "__main__":
    columns("dit-fashion", list(range(10)) * ROWS, "docs/dit-fashion.png")
    scenes = samples((35, 35, 3), 3)
    Image.fromarray(scenes[0]).save("examples/tetrominoes.png")
    zoo.load("slot-attention-tetrominoes")(scenes).save("docs/slot-attention.png", ZOOM)
    captions = [
        caption(GARMENTS[i], *UNSEEN_PAIRS[i][row]) for row in range(ROWS) for i in range(10)
    ]
    columns("dfgan-fashion", captions, "docs/dfgan-fashion.png")
