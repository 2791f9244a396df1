"""Files that an earlier release wrote. They must open for ever, so never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import zoo
from helpers import assert_close, levels_apart

V1 = Path(__file__).parent / "formats" / "v1"
SETTINGS = {"depth": 1, "hidden_size": 8, "num_heads": 2, "input_size": 8}
SETTINGS |= {"batch_size": 2, "warmup": 1, "cooldown": 0, "precision": "fp32", "store": "fp32"}
SETTINGS |= {"learning_rate": 0.01, "muon_rate": 0.01, "muon_decay": 0, "clip": 1, "ema": 0.9}
SETTINGS |= {"sampler_steps": 4, "spacing": "trailing", "guidance": 2, "flip": False}


@pytest.mark.parametrize("model", [V1 / "model", V1 / "bundle", "first-format"])
def test_models_give_the_same_result(model, monkeypatch):
    monkeypatch.setenv("ZOO_REGISTRY", str(V1 / "registry.toml"))
    result = zoo.load(model, device="cpu")(["dark", "light"], seed=0)
    assert_close(result["latents"], np.load(V1 / "result.npz")["latents"])


def test_a_checkpoint_resumes():
    """The checkpoint is the last of the six steps that made the model."""
    Path("run").mkdir()
    shutil.copy(V1 / "checkpoint.safetensors", "run")
    folder = zoo.train("dit-fashion-mnist", V1 / "data", "run", steps=6, settings=SETTINGS)
    found, expected = (load_file(f / "model.safetensors") for f in (folder, V1 / "model"))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert not (folder / "samples").exists()


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_an_int8_triton_bundle(version):
    (checked,) = zoo.verify(V1.with_name(version) / "bundle", device="cpu").values()
    assert "of its known answer" in checked


def test_a_folder_of_samples_resumes():
    folder = Path(shutil.copytree(V1 / "samples", "samples"))
    zoo.stream(V1 / "bundle", ["dark", "light"], folder, count=2, device="cpu")
    expected = np.load(V1 / "result.npz")["image"][1, ..., 0]
    assert levels_apart(np.asarray(Image.open(folder / "000001.png")), expected) <= 1


def test_a_bundle_with_a_twin():
    bundle = zoo.load(V1.with_name("v4") / "bundle", device="cpu")
    assert "stage-render.cpu.onnx" in [each.name for each in bundle.backend.sessions.values()]
    assert "known answer" in zoo.verify(V1.with_name("v4") / "bundle", device="cpu").popitem()[1]
