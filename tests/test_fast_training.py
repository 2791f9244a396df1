"""What makes training quick on a GPU must not change what it computes."""

from functools import partial

import pytest
import torch
from safetensors.torch import load_file
from torch._dynamo.utils import counters

import zoo
from helpers import RECIPES, assert_close, own_pictures
from zoo._training import trainer
from zoo._training.optimizers import Muon
from zoo._training.prefetch import prefetched
from zoo.plugin import BidirectionalLSTM


def train(name, data, output, **changes):
    preset, settings = RECIPES[name]
    folder = zoo.train(preset, data, output, steps=8, settings=settings | changes)
    return load_file(folder / "model.safetensors")


def test_muon_takes_the_steps_of_pytorchs():
    torch.manual_seed(0)
    ours = [torch.randn(shape) for shape in [(24, 40), (24, 40), (40, 24), (16, 4, 3, 3)]]
    start, theirs = ([weight.flatten(1).clone() for weight in ours] for _ in range(2))
    optimizers = (
        Muon(ours, 0.01, 0.1, 0.9),
        torch.optim.Muon(theirs, 0.01, 0.1, 0.9, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    for mine, other, before in zip(ours, theirs, start, strict=True):
        assert_close(mine.flatten(1) - before, other - before, 0.03)  # both iterate in bfloat16


def test_the_lstm_without_packing_reads_no_padding():
    torch.manual_seed(0)
    lstm, x, lengths = BidirectionalLSTM(5, 4), torch.randn(3, 6, 5), torch.tensor([6, 1, 3])
    for found, expected in zip(lstm.aligned(x, lengths), lstm.packed(x, lengths), strict=True):
        assert_close(found, expected, 1e-5)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_batches_from_workers_give_the_same_weights(tmp_path, monkeypatch):
    data = own_pictures(tmp_path / "data")
    expected = train("dit", data, "plain")
    monkeypatch.setattr(trainer, "map", prefetched, raising=False)
    found = train("dit", data, "ahead")
    assert all(torch.equal(found[key], expected[key]) for key in expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("name", ["dit", "gan"])
def test_a_replayed_run_ends_as_a_plain_one(tmp_path, name):
    data = own_pictures(tmp_path / "data")
    settings = {"cooldown": 0.9, "muon_rate": 0}
    plain, other = (train(name, data, f"seed{s}", replay=False, seed=s, **settings) for s in (0, 1))
    replayed = train(name, data, "replayed", **settings)

    def distance(weights):
        return sum((weights[key] - plain[key]).square().sum() for key in plain).sqrt()

    assert distance(replayed) < 1e-3 * distance(other)


@pytest.mark.slow
@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_compiles(tmp_path, name, monkeypatch):
    """Up to the C++ compiler, which would take minutes."""
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="aot_eager"))
    torch.compiler.reset()
    graphs, data = counters["stats"]["unique_graphs"], own_pictures(tmp_path / "data")
    preset, settings = RECIPES[name]
    plain, compiled = (
        zoo.train(preset, data, f"run-{on}", steps=2, settings=settings | {"compile": on})
        for on in (False, True)
    )
    assert counters["stats"]["unique_graphs"] > graphs
    found, expected = (load_file(run / "model.safetensors") for run in (compiled, plain))
    gaps = torch.cat([(found[key] - x).abs().flatten() for key, x in expected.items()])
    assert gaps.quantile(0.9) < 1e-4  # Adam magnifies the rounding of a gradient near 0
