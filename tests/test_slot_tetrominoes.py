"""The two bundled Slot Attention models."""

import numpy as np
import pytest

import zoo
from helpers import assert_close
from zoo_slot_attention.data import open_scenes
from zoo_slot_attention.metrics import foreground_ari

DISCOVERY, SET = "slot-attention-tetrominoes", "slot-attention-tetrominoes-set"


@pytest.mark.parametrize(
    ("name", "metric", "floor"), [(DISCOVERY, "fg_ari", 0.99), (SET, "ap_inf", 0.95)]
)
def test_the_model_and_its_bundle_score_as_promised(name, metric, floor):
    assert zoo.info(name)["size"] <= 2e6
    scores = [zoo.evaluate(m, "tetrominoes", count=300) for m in (name, zoo.export(name, "bundle"))]
    assert scores[0][metric] >= floor
    assert scores[1] == pytest.approx(scores[0], abs=2e-3)


def test_discovery_on_scenes_from_another_generator(reference):
    sample = np.load(reference / "slot-attention" / "tetrominoes.npz")
    masks = zoo.load(DISCOVERY)(sample["images"])["masks"]
    assert_close(masks.sum(1), np.ones((64, 35, 35)))
    assert np.mean(list(map(foreground_ari, sample["masks"], masks.argmax(1)))) >= 0.99


def test_the_set_model_counts_the_pieces():
    model = zoo.load(SET)
    scenes = open_scenes(
        "tetrominoes-mixed", model.signature.input, training=False, discovery=False
    )
    fewer = [scene for scene in map(scenes.scene, range(400)) if len(scene.objects) < 3]
    found = model([scene.picture for scene in fewer], seed=0).objects
    right = [
        len(objects) == len(scene.objects) for objects, scene in zip(found, fewer, strict=True)
    ]
    assert np.mean(right) >= 0.9
