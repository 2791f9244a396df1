"""The bundled model. benchmarks/fashion_quality.py scores its pictures."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

import zoo
from helpers import levels_apart, plain_session
from zoo_dit.presets import PRESETS


def test_the_registry_the_card_and_the_preset_agree():
    folder, (entry,) = zoo.pull("dit-fashion"), zoo.list_models("dit-fashion")
    record = json.loads((folder / "config.json").read_bytes())
    assert entry["size"] <= 10_000_000
    assert entry["metrics"].items() <= record["metrics"].items()
    assert (entry["license"], entry["description"]) == (record["license"], record["description"])
    config = zoo.load(folder).module.config
    assert replace(config, fitted_steps=()) == PRESETS["dit-fashion-mnist"].config
    assert "Zalando Research" in (folder / "README.md").read_text()


def test_one_seed_gives_one_picture_in_every_back_end():
    bundle, labels = zoo.export("dit-fashion", "bundle"), np.arange(20) % 10
    expected = zoo.load("dit-fashion", device="cpu")(labels, seed=11)
    noise = [np.random.RandomState([11, item]).standard_normal((1, 28, 28)) for item in range(20)]
    feeds = {
        "labels": labels,
        "noise": np.array(noise, np.float32),
        "steps": np.array(expected.options["steps"]),
        "guidance": np.array(expected.options["guidance"], np.float32),
    }
    (plain,) = plain_session(Path(bundle)).run(["image"], feeds)
    one_by_one = zoo.load(bundle, device="cpu", max_batch=1)(labels, seed=11)["image"]
    assert levels_apart(plain, expected["image"]) <= 2
    assert levels_apart(one_by_one, expected["image"]) <= 2


def test_trousers_are_tall_and_sneakers_are_flat():
    pictures = zoo.load("dit-fashion")(["trouser", "sneaker"] * 4, seed=0)["image"][..., 0] > 50
    height, width = pictures.any(2).sum(1), pictures.any(1).sum(1)
    assert (height[0::2] > 1.5 * width[0::2]).all()
    assert (width[1::2] > 1.5 * height[1::2]).all()
