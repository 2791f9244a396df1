"""Scenes that imitate Multi-dSprites: two to five sprites of any colour, overlapping, on grey."""

import math
from random import Random

import numpy as np

from zoo_slot_attention.columns import SPRITES
from zoo_slot_attention.scenes import Scene

SIDE = 64
_RADIUS = 13  # in pixels, at scale 1
_GRID = np.arange(SIDE) + 0.5 + 1j * (np.arange(SIDE)[:, None] + 0.5)  # pixel centres, as x + iy


def _inside(shape: str, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if shape == "square":
        return np.maximum(abs(x), abs(y)) <= 0.75
    if shape == "ellipse":
        return x**2 + (2 * y) ** 2 <= 1
    y = y - 0.22  # so that a heart, too, turns about its centre of mass
    lobes = (abs(x) - 0.4) ** 2 + (y + 0.4) ** 2 <= 0.32  # on two sides of a turned square
    return lobes | (abs(x) + abs(y) <= 0.8)


def scene(random: Random) -> Scene:
    picture = np.full((SIDE, SIDE, 3), random.randrange(256), np.uint8)
    mask = np.zeros((SIDE, SIDE), np.uint8)
    objects = []
    for number in range(1, random.randint(2, 5) + 1):
        chosen = {name: random.choice(values) for name, values in SPRITES.attributes.items()}
        x, y = (random.uniform(_RADIUS + 1, SIDE - _RADIUS - 1) for _ in range(2))
        turn = np.exp(1j * random.uniform(0, math.tau))
        own = (_GRID - complex(x, y)) * turn / (_RADIUS * float(chosen["scale"]))
        covered = _inside(chosen["shape"], own.real, own.imag)
        picture[covered], mask[covered] = [random.randrange(256) for _ in range(3)], number
        objects.append(SPRITES.encode((x, y), chosen))
    if len(np.unique(mask)) <= len(objects):  # one is wholly hidden
        return scene(random)
    return Scene(picture, mask, objects)
