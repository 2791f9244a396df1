"""The DiT against what the authors' own code computed."""

import numpy as np
import pytest
import torch

import zoo
from helpers import assert_close, levels_apart, plain_session
from zoo_dit.loss import DiffusionLoss


@pytest.fixture(scope="module")
def cases(reference):
    return dict(np.load(reference / "dit" / "cases.npz"))


@pytest.fixture(scope="module")
def folder(reference, real_vae, tmp_path_factory):
    output = tmp_path_factory.mktemp("reference") / "model"
    return zoo.import_model("dit", reference / "dit/release.pt", output, settings={"num_heads": 4})


@pytest.fixture(scope="module")
def model(folder):
    return zoo.load(folder, device="cpu")


def sample(model, cases, sampler):
    noise = {"step_noise": cases["step_noise"].swapaxes(0, 1)} if sampler == "ddpm" else {}
    return model(
        cases["labels"], noise=cases["x"], steps=10, guidance=1.5, sampler=sampler, **noise
    )


def check_samples(result, cases, sampler):
    assert_close(result["latents"], cases[f"{sampler}10_latents"])
    if sampler == "ddim":
        assert levels_apart(result["image"], cases["ddim10_image"]) <= 1


def test_forward(model, cases):
    output = model.module(*(torch.tensor(cases[name]) for name in ("x", "t", "labels")))
    assert_close(output, cases["forward"], 1e-5)


def test_losses(model, cases):
    inputs = (torch.tensor(cases[name]) for name in ("x0", "t", "labels", "x"))
    terms = DiffusionLoss(model.module.config)(model.module, *inputs)
    np.testing.assert_allclose(terms["mse"].detach(), cases["loss_mse"], rtol=1e-4)
    # The KL is a sum of terms near 1 that cancel, so it has float32's absolute error.
    epsilon = np.finfo(np.float32).eps
    np.testing.assert_allclose(terms["vb"].detach(), cases["loss_vb"], rtol=1e-4, atol=epsilon)


def test_timesteps(model, cases):
    from zoo_dit.spacing import spread

    assert spread(torch.arange(10), torch.tensor(10), 1000).tolist() == sorted(cases["timesteps"])


@pytest.mark.parametrize("sampler", ["ddim", "ddpm"])
def test_sampling_in_pytorch(model, cases, sampler):
    check_samples(sample(model, cases, sampler), cases, sampler)


@pytest.mark.parametrize("sampler", ["ddim", "ddpm"])
def test_sampling_through_the_bundle(folder, cases, sampler):
    bundle = zoo.export(folder, "bundle", settings={"sampler": sampler})
    check_samples(sample(zoo.load(bundle, device="cpu"), cases, sampler), cases, sampler)

    feeds = {"labels": cases["labels"], "noise": cases["x"], "steps": np.array(10)}
    feeds["guidance"] = np.array(1.5, np.float32)
    if sampler == "ddpm":
        feeds["step_noise"] = np.ascontiguousarray(cases["step_noise"].swapaxes(0, 1))
    image, latents = plain_session(bundle).run(["image", "latents"], feeds)
    check_samples({"image": image, "latents": latents}, cases, sampler)


def test_a_training_checkpoint_gives_its_average(reference, model, cli):
    cli("import", "dit", reference / "dit/training.pt", "-o", "model", "--set", "num_heads=4")
    torch.testing.assert_close(
        zoo.load("model", device="cpu").module.state_dict(),
        model.module.state_dict(),
        rtol=0,
        atol=0,
    )


def test_an_unusual_size_needs_its_heads(reference, cli):
    result = cli("import", "dit", reference / "dit/release.pt", "-o", "model", fails=True)
    assert "--set num_heads=N" in result.stderr
