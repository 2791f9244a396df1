"""The DiT's sizes, initialisation, schedule and labels."""

import numpy as np
import onnxruntime
import pytest
import torch

import zoo
from helpers import TINY, TINY_VAE, levels_apart, tiny_dit
from zoo_dit.diffusion import signal_levels
from zoo_dit.loss import DiffusionLoss
from zoo_dit.model import build
from zoo_dit.presets import PRESETS
from zoo_dit.signature import signature
from zoo_dit.spacing import SPACINGS

PARAMETERS = {
    "dit-s-8": 33_148_160,
    "dit-s-4": 32_945_024,
    "dit-s-2": 32_963_360,
    "dit-b-8": 130_881_536,
    "dit-b-4": 130_475_648,
    "dit-b-2": 130_512_416,
    "dit-l-8": 458_594_816,
    "dit-l-4": 458_053_760,
    "dit-l-2": 458_102_816,
    "dit-xl-8": 675_683_072,
    "dit-xl-4": 675_074_432,
    "dit-xl-2": 675_129_632,
    "dit-xl-2-512px": 676_014_368,
}


def count(module):
    return sum(weight.numel() for weight in module.parameters())


@pytest.mark.parametrize("preset", PARAMETERS)
def test_parameter_counts(preset):
    with torch.device("meta"):
        module = build(PRESETS[preset].config)
    assert count(module) - count(module.vae) == PARAMETERS[preset]
    assert (count(module.vae.encoder), count(module.vae.decoder)) == (34_163_592, 49_490_179)


def test_a_fresh_network_outputs_zero_but_is_not_dead():
    module = zoo.build("dit-fashion-mnist", device="cpu", **TINY).module
    output = module(torch.randn(2, 1, 8, 8), torch.tensor([0, 999]), torch.tensor([0, 10]))
    assert output.shape == (2, 2, 8, 8)
    assert not output.any()
    output.sum().backward()
    assert module.head.weight.grad.any()


def test_the_schedule():
    levels = signal_levels(PRESETS["dit-xl-2"].config)
    np.testing.assert_allclose(levels[[0, 499, 999]], [0.9999, 0.0785872429, 4.03582977e-5], 1e-8)


def by_repeated_addition(count):
    position, kept = 0.0, []
    for _ in range(count):
        kept.append(round(position))
        position += 999 / (count - 1)
    return kept


def test_spacings_at_every_step_count():
    for count in range(2, 1001):
        found = {
            name: rule(torch.arange(count), torch.tensor(count), 1000)
            for name, rule in SPACINGS.items()
        }
        assert found["spread"].tolist() == by_repeated_addition(count)
        assert found["trailing"][-1] == found["quadratic"][-1] == 999
        for t in found.values():
            assert 0 <= t[0] < t[-1] <= 999
            assert (t.diff() > 0).all()


@pytest.mark.parametrize("spacing", SPACINGS)
def test_the_graph_picks_the_same_timesteps_at_every_step_count(spacing):
    bundle = zoo.export(tiny_dit(), "bundle", settings={"spacing": spacing})
    path = bundle / "stage-plan.onnx"
    plan = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for count in range(2, 1001):
        (schedule,) = plan.run(["schedule"], {"steps": np.array(count)})
        expected = SPACINGS[spacing](torch.arange(count), torch.tensor(count), 1000)
        assert schedule[::-1, 0].tolist() == expected.tolist()
        assert np.isfinite(schedule).all()


def test_the_bound_trains_only_the_variance():
    output = torch.randn(3, 2, 8, 8, requires_grad=True)
    x0, t = torch.rand(3, 1, 8, 8), torch.tensor([0, 1, 500])
    loss = DiffusionLoss(tiny_dit().module.config)
    loss(lambda *_: output, x0, t, None, torch.randn_like(x0))["vb"].sum().backward()
    assert not output.grad[:, 0].any()
    assert output.grad[:, 1].flatten(1).any(1).all()


def test_guidance_of_one_skips_the_null_pass_and_changes_nothing():
    model, batches = tiny_dit(), []
    model.module.register_forward_pre_hook(lambda _, args: batches.append(len(args[0])))
    one, nearly = (model([1, 2, 3], seed=0, steps=2, guidance=g)["image"] for g in (1, 1.000001))
    assert batches == [3, 3, 6, 6]
    assert levels_apart(one, nearly) <= 1


def test_a_latent_model_without_a_learned_variance_exports():
    model = tiny_dit(in_channels=4, vae=TINY_VAE, learn_sigma=False)
    bundle = zoo.load(zoo.export(model, "bundle", settings={"sampler": "ddpm"}), device="cpu")
    ours, theirs = (m([1, 2], seed=3, steps=5, sampler="ddpm") for m in (model, bundle))
    assert ours["image"].shape == (2, 16, 16, 3)
    assert levels_apart(ours["image"], theirs["image"]) <= 1


def test_defaults_follow_the_sampler():
    config = PRESETS["dit-xl-2"].config
    defaults = signature(config, {"sampler": "ddpm"}).values({})
    assert (defaults["steps"], defaults["spacing"]) == (250, "spread")
    with pytest.raises(zoo.ZooError, match="eta belongs to the ddim sampler"):
        signature(config, {"eta": 0.5})


def test_imagenet_classes():
    label = signature(PRESETS["dit-xl-2"].config, {}).input
    given = ["golden retriever", "Tinca tinca", "207", 999, "tank suit", "maillot, tank suit"]
    assert label.encode(given)["labels"].tolist() == [207, 0, 207, 999, 639, 639]
    with pytest.raises(zoo.ZooError, match=r"134 \(crane\) or 517 \(crane\)"):
        label.encode("crane")
    with pytest.raises(zoo.ZooError, match=r"638 .* or 639"):
        label.encode("maillot")
    with pytest.raises(zoo.ZooError, match="Did you mean 'golden retriever'"):
        label.encode("golden retreiver")


def test_steps_outside_the_guidance_interval_take_one_pass():
    model, passes = tiny_dit(), []
    model.module.register_forward_pre_hook(lambda _, given: passes.append(len(given[0])))
    options = {"seed": 0, "steps": 5, "spacing": "trailing"}  # 999, 799, 599, 399, 199
    partly = model(1, guidance=3, guided_from=0.3, guided_to=0.7, **options)["latents"]
    assert passes == [1, 1, 2, 2, 1]
    never = model(1, guidance=3, guided_from=0.1, guided_to=0.1, **options)["latents"]
    assert np.array_equal(never, model(1, guidance=1, **options)["latents"])
    assert not np.allclose(partly, never, atol=1e-3)
    with pytest.raises(zoo.ZooError, match="guided_from cannot be above guided_to"):
        model(1, guided_from=0.8, guided_to=0.2)
