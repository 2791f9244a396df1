"""The words of coloured Fashion-MNIST, and the combinations that training leaves out."""

from itertools import permutations

GARMENTS = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)
COLOURS = {
    "red": (220, 40, 40),
    "green": (40, 170, 70),
    "blue": (40, 80, 220),
    "yellow": (245, 220, 50),
    "purple": (140, 60, 180),
    "orange": (245, 140, 30),
    "white": (245, 245, 245),
    "black": (15, 15, 15),
}

# For each colour and ground, one garment: a tenth of the combinations.
HELD_OUT = {pair: index % len(GARMENTS) for index, pair in enumerate(permutations(COLOURS, 2))}
UNSEEN_PAIRS = [[p for p in HELD_OUT if HELD_OUT[p] == label] for label in range(len(GARMENTS))]

WORDINGS = (
    "a {colour} {garment} on a {ground} background",
    "a {colour} {garment} on {ground}",
    "{colour} {garment} on {ground}",
    "{colour} {garment}, {ground} background",
    "{ground} background, {colour} {garment}",
    "on a {ground} background, a {colour} {garment}",
    "a {ground} background with a {colour} {garment}",
    "a {ground} backdrop behind a {colour} {garment}",
    "a {garment} in {colour} against a {ground} ground",
    "a photo of a {colour} {garment} against a {ground} backdrop",
    "a picture of a {garment} that is {colour}, on {ground}",
    "this {garment} is {colour} and the background is {ground}",
    "the background is {ground} and the {garment} is {colour}",
    "a {colour} {garment} in front of a {ground} wall",
    "a {colour} {garment} with a {ground} background",
)
# Captions that leave something open.
LOOSE_WORDINGS = (
    "a {colour} {garment}",
    "{colour} {garment}",
    "a {garment} on a {ground} background",
    "a {garment}",
    "{garment}",
)
OTHER_NAMES = {
    "t-shirt": ("tshirt", "t-shirts"),
    "trouser": ("trousers", "pants"),
    "pullover": ("sweater", "jumper"),
    "coat": ("jacket",),
    "sandal": ("sandals",),
    "sneaker": ("sneakers", "trainer"),
    "bag": ("handbag",),
    "ankle boot": ("boot", "ankle boots"),
}


def caption(garment: str, colour: str, ground: str, wording: str = WORDINGS[0]) -> str:
    text = wording.format(garment=garment, colour=colour, ground=ground)
    return text.replace("a orange", "an orange").replace("a ankle", "an ankle")
