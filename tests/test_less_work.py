"""Doing less: only the outputs that were asked for, few steps, and lower precisions in PyTorch."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import zoo
from helpers import CAPTIONS, PICTURES, TINY, TINY_MODELS, assert_close, own_pictures, tiny_dit
from zoo._ort.runners import StageRunner
from zoo.plugin.exporter import rms_error
from zoo_dit import search
from zoo_dit.config import FittedStep


@pytest.mark.parametrize(
    ("name", "inputs", "output", "skipped"),
    [("slots", PICTURES[:2], "slots", "render"), ("dit", [1, 2], "latents", "decode")],
)
def test_stages_that_no_wanted_output_needs_are_skipped(name, inputs, output, skipped, monkeypatch):
    model, call, ran = TINY_MODELS[name](), StageRunner.call, []
    bundle, whole = zoo.load(zoo.export(model, "bundle"), device="cpu"), model(inputs, seed=0)
    monkeypatch.setattr(StageRunner, "call", lambda *a: ran.append(a[1].name) or call(*a))
    for each in (model, bundle):
        result = each(inputs, seed=0, outputs=[output])
        assert list(result) == [output]
        assert_close(result[output], whole[output])
    assert ran and skipped not in ran
    bundle(inputs, outputs=None)
    assert skipped in ran


def test_an_output_brings_the_picture_that_it_is_drawn_over():
    model = TINY_MODELS["gan"]()
    result = model(CAPTIONS, outputs="attention")
    assert list(result) == ["image", "attention"] and result.save("words.png", attention=True)
    for wrong, cause in [(["imag"], "Did you mean 'image'"), ([], "at least one"), (3, "output 3")]:
        with pytest.raises(zoo.ZooError, match=cause):
            model(CAPTIONS, outputs=wrong)


def test_outputs_on_the_command_line(tiny_bundle, cli):
    cli("run", tiny_bundle, "bag", "--outputs", "latents", "-o", "one.npz")
    assert list(np.load("one.npz")) == ["latents"]
    many = ["run", tiny_bundle, "bag", "--count", 2, "-o", "many/"]
    cli(*many, "--outputs", "latents")
    assert list(np.load("many/000001.npz")) == ["latents"]
    assert "holds a run with other" in cli(*many, fails=True).stderr


def test_many_steps_make_the_batches_smaller(monkeypatch):
    monkeypatch.setattr(import_module("zoo_dit.signature"), "_TABLE", 6 * 16 * 12)
    model, sizes = tiny_dit(), []
    model.module.patchify.register_forward_hook(lambda _, x, y: sizes.append(len(y)))
    for steps, expected in [(2, 6), (4, 3), (13, 1)]:
        model(range(6), steps=steps, guidance=1)
        assert sizes[-1] == expected


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", TINY_MODELS)
def test_pytorch_in_a_lower_precision(name, precision):
    folder = TINY_MODELS[name]().save("model")
    inputs = {"dit": [1, 7], "gan": CAPTIONS, "slots": PICTURES[:2]}[name]
    found, expected = (zoo.load(folder, precision=p)(inputs, seed=0) for p in (precision, "fp32"))
    assert {key: x.dtype for key, x in found.items()} == {k: x.dtype for k, x in expected.items()}
    assert 0 < max(rms_error(found[key], x) for key, x in expected.items()) < 0.1


def test_a_precision_is_for_pytorch_alone(tiny_folder, tiny_bundle):
    with pytest.raises(zoo.ZooError, match="A bundle has its own precision"):
        zoo.load(tiny_bundle, precision="bf16")
    with pytest.raises(zoo.ZooError, match="Choose from: fp32, bf16, fp16"):
        zoo.load(tiny_folder, precision="int8")
    bundle = zoo.export(zoo.load(tiny_folder, precision="bf16"), "bundle")
    assert zoo.load(bundle).manifest.parity.worst < 1e-4


@pytest.fixture(scope="module")
def fitted(tiny_folder, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "ROUNDS", 60)
        return zoo.fit_sampler(tiny_folder, tmp_path_factory.mktemp("fitted"), steps=4)


def test_a_fitted_sampler_comes_nearer_than_the_others_on_other_noise(fitted, tiny_folder):
    model, asked = zoo.load(fitted), {"inputs": np.arange(40) % 10, "seed": 123}
    goal = model(**asked, steps=search.TEACHER_STEPS)["latents"]
    error = rms_error(model(**asked, sampler="fitted")["latents"], goal)
    for spacing in ("quadratic", "compact", "trailing"):
        assert error < rms_error(model(**asked, steps=4, spacing=spacing)["latents"], goal)
    assert np.array_equal(model(1, seed=0)["image"], zoo.load(tiny_folder)(1, seed=0)["image"])
    torch.testing.assert_close(*(load_file(f / "model.safetensors") for f in (fitted, tiny_folder)))


def test_fitted_steps_are_the_sum_that_the_config_states():
    steps = [FittedStep(t, t / 500, (0.5, 0.4, -0.2, 0.1)) for t in (700, 300, 20)]
    model, noise = tiny_dit(fitted_steps=steps), torch.randn(1, 1, 8, 8)
    levels = torch.cumprod(1 - torch.linspace(1e-4, 0.02, 1000), 0)
    x, estimates = noise, [0, 0]
    for step in steps:
        level, t = levels[step.timestep], torch.tensor([step.timestep] * 2)
        labelled, null = model.module(x.repeat(2, 1, 1, 1), t, torch.tensor([3, 10]))[:, :1]
        guided = labelled + 2 * step.guidance * (labelled - null)
        estimates.insert(0, ((x - (1 - level).sqrt() * guided) / level.sqrt()).clamp(-1, 1))
        x = sum(weight * term for weight, term in zip(step.weights, [x, *estimates], strict=False))
    bundle = zoo.load(zoo.export(model, "bundle", settings={"sampler": "fitted"}))
    for each in (model, bundle):
        assert_close(each([3], noise=noise.numpy(), sampler="fitted", guidance=3)["latents"], x)


def test_what_a_fitted_sampler_refuses(fitted, tiny_folder):
    for model, options, cause in [
        (fitted, {"sampler": "fitted", "steps": 5}, "steps must be 4"),
        (fitted, {"sampler": "fitted", "spacing": "leading"}, "its own timesteps"),
        (fitted, {"spacing": "fitted"}, "its own timesteps"),
        (tiny_folder, {"sampler": "fitted"}, "Unknown sampler"),
    ]:
        with pytest.raises(zoo.ZooError, match=cause):
            zoo.load(model)(1, **options)
    with pytest.raises(zoo.ZooError, match="2 to 16 steps"):
        zoo.fit_sampler(tiny_folder, "out", steps=17)
    with pytest.raises(zoo.ZooError, match="no zoo_fit_sampler hook"):
        zoo.fit_sampler(TINY_MODELS["slots"]().save("slots"), "out")
    with pytest.raises(zoo.ZooError, match="each below the last"):
        zoo.build("dit-s-8", **TINY, fitted_steps=[FittedStep(t, 1, (1, 0, 0, 0)) for t in (1, 2)])
    assert not Path("out").exists()


def test_training_drops_the_fitted_steps(fitted, tmp_path):
    tuned = zoo.train(fitted, own_pictures(tmp_path / "data"), "tuned", steps=1)
    assert json.loads((tuned / "config.json").read_text())["config"]["fitted_steps"] == []
