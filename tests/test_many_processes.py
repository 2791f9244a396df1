"""Training and generating under torchrun and accelerate, on two CPU ranks."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import each_rank
from helpers import RECIPES, levels_apart, own_pictures, train_command

TORCHRUN = [
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--master-addr=127.0.0.1",
    "--master-port",
]
ACCELERATE = [
    "accelerate.commands.launch",
    "--multi_gpu",
    "--num_processes=2",
    "--main_process_port",
]


def launch(launcher, *arguments, cwd=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *launcher, port, *arguments]
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, cwd=cwd, timeout=240
    )
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    data = own_pictures(folder / "data")
    commands = [train_command(name, data, name, 3) for name in RECIPES]
    commands += [
        train_command(name, data, f"{name}-once", 1, muon_rate=0) for name in ("dit", "slots")
    ]
    (folder / "commands.json").write_text(json.dumps(commands))
    launch(TORCHRUN, each_rank.__file__, "commands.json", cwd=folder)
    return folder


@pytest.mark.parametrize("name", RECIPES)
def test_ranks_hold_identical_weights(trained, name):
    first, second = (torch.load(trained / f"{name}-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    for key, tensor in load_file(trained / name / "model.safetensors").items():
        assert torch.equal(tensor, second[f"average/{key}"])


@pytest.mark.parametrize("name", ["dit", "slots"])
def test_a_step_equals_one_rank_with_the_doubled_batch(trained, name, cli):
    """Adam's first step is nearly a sign, so this also compares its moments: the gradients."""
    cli(*train_command(name, trained / "data", "alone", 1, muon_rate=0, batch_size=4))
    two, one = (
        load_file(f / "checkpoint.safetensors") for f in (trained / f"{name}-once", Path("alone"))
    )
    moments = [
        torch.cat([x[k].flatten() for k in one if k.endswith("exp_avg")]) for x in (two, one)
    ]
    torch.testing.assert_close(*moments, rtol=0, atol=1e-4 * moments[1].abs().max())
    assert moments[1].any()
    weights = [
        torch.cat([x[k].flatten() for k in one if k.startswith("module/")]) for x in (two, one)
    ]
    assert (weights[0] - weights[1]).abs().gt(1e-6).float().mean() < 0.01


def test_contrastive_negatives_come_from_every_rank(trained):
    (loss, first), (same, second) = (torch.load(trained / f"contrasts-{r}.pt") for r in (0, 1))
    whole, gradient = each_rank.contrasts(slice(4))
    torch.testing.assert_close(
        [loss, same, (first + second) / 2], [whole, whole, gradient], rtol=1e-4, atol=1e-4
    )


def test_accelerate_launches_the_same_run(trained):
    launch(ACCELERATE, "-m", "zoo", *train_command("dit", trained / "data", "dit", 3))
    found, expected = (load_file(f / "dit" / "model.safetensors") for f in (Path(), trained))
    torch.testing.assert_close(found, expected)


def test_sharded_generation_equals_one_process(tiny_bundle, cli):
    arguments = ["run", tiny_bundle, "bag", "coat", "dress", "--count", 11, "--steps", 3]
    launch(TORCHRUN, "-m", "zoo", *arguments, "-o", "shared/")
    seed = json.loads(Path("shared/run.json").read_text())["seed"]
    cli(*arguments, "--seed", seed, "-o", "alone/")
    names = sorted(path.name for path in Path("alone").iterdir())
    assert names == sorted(path.name for path in Path("shared").iterdir())
    assert len(names) == 12
    for name in names[:-1]:
        assert (
            levels_apart(*(np.asarray(Image.open(Path(f, name))) for f in ("shared", "alone"))) <= 2
        )
