"""Slot Attention against what the authors' code computed, and their checkpoints' import."""

import shutil

import numpy as np
import pytest
import torch

import zoo
from helpers import assert_close, levels_apart, plain_session
from zoo_slot_attention import tetrominoes
from zoo_slot_attention.columns import CLEVR, TETROMINOES
from zoo_slot_attention.metrics import THRESHOLDS, average_precision
from zoo_slot_attention.set_loss import hungarian_huber


@pytest.fixture(scope="module")
def files(reference):
    return reference / "slot-attention"


@pytest.fixture(scope="module")
def cases(files):
    return dict(np.load(files / "cases.npz"))


def both_forms(source, folder):
    model = zoo.import_model("slot-attention", source, folder / "model")
    return model, zoo.export(model, folder / "bundle")


def test_object_discovery(files, cases, tmp_path):
    folder, bundle = both_forms(files / "object-discovery", tmp_path)
    pixels, noise = cases["image"], cases["discovery_noise"]
    expected = ((cases["reconstruction"] + 1) * 127.5).round().clip(0, 255).astype(np.uint8)
    for source in (folder, bundle):
        result = zoo.load(source, device="cpu")(pixels, noise=noise)
        assert_close(result["slots"], cases["slots"])
        assert_close(result["masks"], cases["masks"])
        assert levels_apart(result["reconstruction"], expected) <= 1
    x = torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    eager = zoo.load(folder, device="cpu").module(x, torch.tensor(noise))[0].detach().numpy()
    (whole,) = plain_session(bundle).run(["rendered"], {"pixels": pixels, "noise": noise})
    for floats in (eager, whole):
        assert_close(floats.transpose(0, 2, 3, 1), cases["reconstruction"])


def test_set_prediction(files, cases, tmp_path):
    for source in both_forms(files / "set-prediction", tmp_path):
        result = zoo.load(source, device="cpu")(cases["image"], noise=cases["set_noise"])
        assert_close(result["predictions"], cases["set_predictions"])
        assert not result.has_pictures


def test_the_set_loss_and_average_precision(cases):
    predictions, targets = cases["scored_predictions"], cases["scored_targets"]
    loss = hungarian_huber(torch.tensor(predictions), torch.tensor(targets))
    assert_close(loss, cases["hungarian_huber"], 1e-6)
    assert [-1, *THRESHOLDS[1:]] == cases["ap_thresholds"].tolist()
    found = [average_precision(predictions, targets, CLEVR, limit) for limit in THRESHOLDS]
    assert_close(np.array(found), cases["ap"], 1e-6)


def test_generated_pieces_are_those_of_the_sample_scenes(files):
    def pieces(pictures, masks):
        for picture, mask in zip(pictures, masks, strict=True):
            assert not picture[mask == 0].any()
            for number in (1, 2, 3):
                y, x = np.nonzero(mask == number)
                yield (y - y.min()).tobytes(), (x - x.min()).tobytes(), picture[y, x].tobytes()

    sample = np.load(files / "tetrominoes.npz")
    scenes = [tetrominoes.scene(tetrominoes.Random(seed)) for seed in range(500)]
    ours = set(pieces([scene.picture for scene in scenes], [scene.mask for scene in scenes]))
    assert len(ours) == len(TETROMINOES.attributes["shape"]) * 6 == 114
    assert set(pieces(sample["images"], sample["masks"])) <= ours


@pytest.fixture
def checkpoint(files, tmp_path):
    folder = tmp_path / "tf"
    folder.mkdir()
    for file in (files / "set-prediction").iterdir():
        shutil.copyfile(file, folder / file.name)
    return folder


@pytest.mark.parametrize("name", ["ckpt-500.index", "ckpt-500.data-00000-of-00001", "checkpoint"])
def test_any_of_its_files_names_a_checkpoint(checkpoint, name):
    folder = zoo.import_model("slot-attention", checkpoint / name, "model", settings={"slots": 4})
    assert zoo.info(folder)["config"].items() >= {"task": "set", "slots": 4}.items()


def test_of_several_checkpoints_the_latest_is_taken(checkpoint):
    (checkpoint / "ckpt-600.index").write_bytes(b"unfinished")
    zoo.import_model("slot-attention", checkpoint, "model")
    (checkpoint / "checkpoint").unlink()
    with pytest.raises(zoo.ZooError, match="Name one: ckpt-500, ckpt-600"):
        zoo.import_model("slot-attention", checkpoint, "other")


@pytest.mark.parametrize(
    ("suffix", "damage", "message"),
    [
        ("index", lambda data: data[:-9], "cut short"),
        ("index", lambda data: data[:99] + b"?" + data[100:], "the index fails its checksum"),
        ("data-00000-of-00001", lambda data: data[:9999], "cut short"),
        ("data-00000-of-00001", lambda data: data[:999] + bytes(4) + data[1003:], "checksum"),
    ],
)
def test_a_damaged_checkpoint(checkpoint, tmp_path, suffix, damage, message):
    file = checkpoint / f"ckpt-500.{suffix}"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(zoo.ZooError, match=message):
        zoo.import_model("slot-attention", checkpoint, "model")
    assert not (tmp_path / "model").exists()
