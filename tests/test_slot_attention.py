"""Slot Attention's properties, sizes and scores."""

from itertools import permutations

import numpy as np
import pytest
import torch

import zoo
from helpers import assert_close, levels_apart, tiny_slots
from zoo.plugin import ObjectColumns
from zoo_slot_attention.metrics import average_precision, foreground_ari
from zoo_slot_attention.set_loss import hungarian_cross_entropy, hungarian_huber
from zoo_slot_attention.slots import attention

PIXELS = np.random.RandomState(0).randint(256, size=(3, 12, 12, 3), dtype=np.uint8)


def count(module):
    return sum(weight.numel() for weight in module.parameters())


def test_the_papers_sizes():
    discovery = zoo.build("slot-attention-clevr").module
    assert (count(discovery.slot_attention), count(discovery)) == (54_336, 890_308)
    assert count(zoo.build("slot-attention-clevr-set").module) == 380_755


def test_a_fresh_model_starts_as_keras_starts_it():
    torch.manual_seed(0)
    module = zoo.build("slot-attention-clevr", device="cpu").module
    slots = module.slot_attention
    assert 0.25 < slots.mean.abs().max() <= (6 / 65) ** 0.5
    assert_close(slots.gru.weight_hh.T @ slots.gru.weight_hh, torch.eye(64))
    assert not any(w.any() for name, w in module.named_parameters() if "bias" in name)


@pytest.mark.parametrize(
    ("second", "scale", "shares", "means"),
    [
        (0.4, 1, [0.475021, 0.480011, 0.477515], [[0.266493, 0.633159], [0.266826, 0.633493]]),
        (0.6, 1, [0.445221, 0.455121, 0.437823], [[0.267835, 0.631426], [0.265726, 0.634870]]),
        (0.4, 2**-0.5, [0.48233, 0.485862, 0.484095], [[0.266545, 0.633212], [0.266781, 0.633447]]),
    ],
)
def test_a_worked_example(second, scale, shares, means):
    inputs = torch.tensor([[[0.4, 0.6], [0.3, 0.5], [0.1, 0.8]]])
    found = attention(scale * torch.tensor([[[0.1, 0.3], [0.2, second]]]), inputs, inputs)
    assert_close(found[0][0], np.array([shares, 1 - np.array(shares)]), 2e-6)
    assert_close(found[1][0], np.array(means), 2e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_two_symmetries(seed):
    module = tiny_slots().module.slot_attention
    torch.manual_seed(seed)
    inputs, initial = torch.randn(2, 9 + seed, 8), torch.randn(2, 3 + seed, 16)
    slots = module(inputs, initial, 3)
    assert_close(module(inputs[:, torch.randperm(9 + seed)], initial, 3), slots)
    order = torch.arange(3 + seed).roll(1)
    assert_close(module(inputs, initial[:, order], 3), slots[:, order])
    assert not torch.allclose(slots[:, order], slots, atol=1e-2)
    assert not torch.allclose(module(inputs.flip(2), initial, 3), slots, atol=1e-2)


@pytest.mark.parametrize("decoder", ["conv", "mlp"])
@pytest.mark.parametrize("initial", ["sampled", "learned"])
def test_masks_sum_to_one_and_every_weight_learns(decoder, initial):
    module = tiny_slots(decoder=decoder, initial_slots=initial, image_size=11).module
    torch.manual_seed(0)
    x, noise = torch.randn(2, 3, 11, 11), torch.randn(2, 3, 16)
    reconstruction, masks, *_ = module(x, noise)
    assert masks.std() > 1e-3
    assert_close(masks.sum(1), torch.ones(2, 11, 11))
    cells = torch.tensor([120, 3, 40])
    assert_close(module(x, noise, cells=cells)[0], reconstruction.flatten(2)[:, :, cells])

    (reconstruction - x).square().mean().backward()
    gradients = {name: weight.grad.abs().max() for name, weight in module.named_parameters()}
    del gradients["slot_attention.norm_slots.bias"]  # the softmax over slots cancels it
    assert ("slot_attention.log_spread" in gradients) == (initial == "sampled")
    assert min(gradients.values()) > 1e-7


def test_the_slot_count_changes_at_run_time():
    model = tiny_slots()
    bundle = zoo.load(zoo.export(model, "bundle"), device="cpu")
    for slots in (1, 2, 9):
        ours, theirs = (m(PIXELS, seed=3, slots=slots) for m in (bundle, model))
        assert ours["masks"].shape == (3, slots, 12, 12)
        assert_close(ours["masks"], theirs["masks"])
        assert levels_apart(ours["reconstruction"], theirs["reconstruction"]) <= 1
    assert bundle(PIXELS, noise=np.ones((3, 5, 16)))["slots"].shape == (3, 5, 16)
    with pytest.raises(zoo.ZooError, match=r"shape \[3, 4, 16\]"):
        bundle(PIXELS, noise=np.ones((3, 5, 16)), slots=4)
    with pytest.raises(zoo.ZooError, match="from 1 to 32"):
        bundle(PIXELS, slots=10**6)
    assert not np.allclose(*(model(PIXELS, seed=3, iterations=n)["slots"] for n in (3, 4)))


def test_learned_slots_take_no_noise_and_no_count():
    model = tiny_slots(initial_slots="learned")
    assert model(PIXELS).seed is None
    for option in ({"slots": 3}, {"noise": np.ones((3, 3, 16))}):
        with pytest.raises(zoo.ZooError, match="Unknown option"):
            model(PIXELS, **option)


def test_foreground_ari_counts_pairs():
    truth, found = np.random.RandomState(0).randint(4, size=(2, 60))
    found[:30] = truth[:30]
    a, b = (
        (x[truth > 0, None] == x[truth > 0])[np.triu_indices((truth > 0).sum(), 1)]
        for x in (truth, found)
    )
    chance = a.sum() * b.sum() / a.size
    expected = ((a & b).sum() - chance) / ((a.sum() + b.sum()) / 2 - chance)
    assert foreground_ari(truth, found) == pytest.approx(expected)
    assert foreground_ari(truth, np.where(truth, 7 - truth, found)) == 1
    assert foreground_ari(truth, found * 0) == pytest.approx(0)
    assert foreground_ari(truth > 0, found * 0) == 1


def test_a_claimed_object_leaves_no_second_choice():
    columns = ObjectColumns(("x",), (0, 1), {"kind": ("a", "b")})
    targets = np.array([[[0.1, 1, 0, 1], [0.9, 1, 0, 1]]])
    twice = np.array([[[0.1, 1, 0, 0.9], [0.2, 1, 0, 0.8], [0.8, 1, 0, 0.7]]])
    assert average_precision(twice, targets, columns, np.inf) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(twice, targets, columns, 0.5) == 0.5
    assert average_precision(twice[..., [0, 2, 1, 3]], targets, columns, np.inf) == 0


def test_set_losses_take_the_best_pairing():
    torch.manual_seed(0)
    logits, targets = torch.randn(1, 4, 6), torch.rand(1, 4, 6).round()
    orders = [targets[:, order] for order in permutations(range(4))]
    huber = min((logits.sigmoid() - t).square().mean(2).sum() / 2 for t in orders)
    assert_close(hungarian_huber(logits.sigmoid(), targets), huber)
    p = logits.sigmoid()
    entropy = min(
        -torch.where(t > 0, p, 1 - p)[..., 2:].log().mean(2).sum()
        + ((p - t)[..., :2].abs().mean(2) * t[..., -1]).sum()
        for t in orders
    )
    assert_close(hungarian_cross_entropy(logits, targets, 2), entropy)
    assert hungarian_huber(logits * torch.nan, targets).isnan()
