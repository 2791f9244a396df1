"""How each data set describes an object. Imports no NumPy."""

from zoo.plugin import ObjectColumns

CLEVR = ObjectColumns(
    ("x", "y", "z"),
    (-3, 3),
    {
        "size": ("small", "large"),
        "material": ("rubber", "metal"),
        "shape": ("cube", "sphere", "cylinder"),
        "color": ("gray", "blue", "brown", "yellow", "red", "green", "purple", "cyan"),
    },
)

_TURNS = {"I": 2, "O": 1, "T": 4, "L": 4, "J": 4, "S": 2, "Z": 2}  # that look different
TETROMINOES = ObjectColumns(
    ("x", "y"),
    (0, 35),
    {
        "shape": tuple(
            f"{letter}{90 * n}" for letter, turns in _TURNS.items() for n in range(turns)
        ),
        "colour": ("red", "green", "blue", "yellow", "magenta", "cyan"),
    },
)

SPRITES = ObjectColumns(
    ("x", "y"),
    (0, 64),
    {"shape": ("square", "ellipse", "heart"), "scale": ("0.5", "0.6", "0.7", "0.8", "0.9", "1.0")},
)
