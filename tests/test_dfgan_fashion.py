"""The bundled model. benchmarks/dfgan_quality.py scores its pictures."""

import numpy as np

import zoo
from helpers import levels_apart
from zoo_dfgan.garments import COLOURS, GARMENTS, HELD_OUT, caption

NAME = "dfgan-fashion"


def test_it_is_small_and_has_the_three_improvements():
    facts = zoo.info(zoo.pull(NAME))
    assert zoo.info(NAME)["size"] <= 11e6
    assert (facts["config"]["word_attention"], facts["config"]["kernels"]) == ([0, 1, 2], 8)
    assert facts["origin"]["training"]["real_loss"] > 0


def test_unseen_combinations_have_their_colours_in_both_back_ends():
    captions = [caption(GARMENTS[label], *pair) for pair, label in HELD_OUT.items()]
    forms = (NAME, zoo.export(NAME, "bundle"))
    pictures, exported = (zoo.load(m, device="cpu")(captions, seed=2)["image"] for m in forms)
    assert levels_apart(pictures, exported) <= 2
    for picture, (colour, ground) in zip(pictures.astype(int), HELD_OUT, strict=True):
        assert np.abs(np.median(picture[0], axis=0) - COLOURS[ground]).max() < 25
        assert np.abs(picture - COLOURS[colour]).max(axis=2).min() < 60


def test_garments_have_their_shape_and_vary():
    captions = [caption(garment, "white", "black") for garment in ("trouser", "sneaker")] * 4
    pictures = zoo.load(NAME)(captions, seed=0)["image"][..., 0].astype(int)
    height, width = (pictures > 70).any(2).sum(1), (pictures > 70).any(1).sum(1)
    assert (height[0::2] > 1.5 * width[0::2]).all()
    assert (width[1::2] > 1.5 * height[1::2]).all()
    assert np.abs(np.diff(pictures[1::2], axis=0)).mean(axis=(1, 2)).min() > 3
