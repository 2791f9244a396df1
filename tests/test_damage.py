"""Seeded damage to every stored format: a reader gives a result or a ZooError, and nothing else."""

import copy
import faulthandler
import json
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from random import Random

import msgspec
import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import zoo
from helpers import tiny_gan, tiny_slots
from test_formats import SETTINGS, V1

JUNK = [None, True, -1, 0, 1, 3, 10**6, 10**30, -0.5, 1e308, "", "x", "../x", "\x00", "~nobody/x"]
JUNK += ["batch", "steps", "é" * 5000, [], [[]], [0], ["x"], [10**9] * 3, {}, {"x": 1}]


@pytest.fixture(autouse=True)
def _no_hang():
    faulthandler.dump_traceback_later(300, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()


def places(tree):
    for key in range(min(len(tree), 4)) if isinstance(tree, list) else tree:
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def changed(tree, random):
    """One value replaced, removed, or swapped for another of the file's own."""
    tree = copy.deepcopy(tree)
    every = list(places(tree))
    (owner, key), (other, other_key), chance = *random.sample(every, 2), random.random()
    if chance < 0.15:
        del owner[key]
    else:
        owner[key] = copy.deepcopy(other[other_key] if chance < 0.3 else random.choice(JUNK))
    return tree


def torn(data, random):
    at = random.randrange(len(data))
    flipped = data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]
    return random.choice([data[:at], data[at:], flipped, data[:at] + bytes(len(data) - at)])


def survives(path, attempt, trials, load=json.loads, dump=lambda tree: json.dumps(tree).encode()):
    whole, refused = path.read_bytes(), 0
    attempt()
    for seed in range(trials):
        random = Random(seed)
        damaged = torn(whole, random)
        if load and seed % 5:
            with suppress(TypeError):  # TOML has no null
                damaged = dump(changed(load(whole.decode()), random))
        path.write_bytes(damaged)
        try:
            attempt()
        except zoo.ZooError:
            refused += 1
        except Exception as error:
            raise AssertionError(f"seed {seed} gives {error!r}") from error
    assert refused > trials / 3


def use(folder):
    zoo.info(folder)
    model = zoo.load(folder, device="cpu")
    kind = model.signature.input
    given = {"Label": 0, "TextInput": "a bird"}.get(type(kind).__name__, V1 / "data")
    if given == V1 / "data":
        given = Path(__file__).parents[1] / "examples" / "tetrominoes.png"
    model(given, seed=0).preview()


def test_a_registry(monkeypatch):
    path = Path(shutil.copytree(V1, "v1")) / "registry.toml"
    monkeypatch.setenv("ZOO_REGISTRY", str(path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def attempt():
        zoo.list_models()
        zoo.info("first-format")
        zoo.pull("first-format", force=True)

    survives(path, attempt, 300, tomllib.loads, msgspec.toml.encode)


@pytest.mark.parametrize("name", ["dit", "gan", "slots"])
def test_a_config(name):
    make = {"gan": tiny_gan, "slots": tiny_slots}.get(name)
    folder = make().save("model") if make else Path(shutil.copytree(V1 / "model", "model"))
    survives(folder / "config.json", lambda: use(folder), 250)


def test_weights():
    folder = Path(shutil.copytree(V1 / "model", "model"))
    survives(folder / "model.safetensors", lambda: use(folder), 60, load=None)


@pytest.mark.parametrize("name", ["dit", "gan", "slots"])
def test_a_manifest(name, cuda_bundles):
    folder = Path(shutil.copytree(V1 / "bundle" if name == "dit" else cuda_bundles(name), "bundle"))

    def attempt():
        use(folder)
        zoo.verify(folder, device="cpu")

    survives(folder / "manifest.json", attempt, 300)


def resume():
    try:
        zoo.train("dit-fashion-mnist", V1 / "data", "run", steps=7, settings=SETTINGS)
    finally:
        shutil.rmtree("run")


def test_a_checkpoints_state():
    with safe_open(V1 / "checkpoint.safetensors", "pt") as file:
        (path := Path("state.json")).write_text(file.metadata()["run"])
    tensors = load_file(V1 / "checkpoint.safetensors")

    def attempt():
        Path("run").mkdir()
        save_file(tensors, "run/checkpoint.safetensors", {"run": path.read_text("latin-1")})
        resume()

    survives(path, attempt, 120)


def test_any_change_to_a_checkpoints_tensors_is_noticed():
    done = zoo.train("dit-fashion-mnist", V1 / "data", "done", steps=2, settings=SETTINGS)
    whole = (done / "checkpoint.safetensors").read_bytes()
    start = 8 + int.from_bytes(whole[:8], "little")
    for seed in range(30):
        if (damaged := whole[:start] + torn(whole[start:], Random(seed))) != whole:
            Path("run").mkdir()
            Path("run/checkpoint.safetensors").write_bytes(damaged)
            with pytest.raises(zoo.ZooError, match="damaged"):
                resume()


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        ("dit-xl-2", {"depth": 64, "hidden_size": 4096}),
        ("dit-s-2", {"input_size": 512, "patch_size": 1, "hidden_size": 3072}),
        ("dit-s-2", {"depth": 10**6}),
        ("dfgan-cub", {"width": 10**4}),
        ("slot-attention-clevr", {"slots": 10**6}),
    ],
)
def test_a_huge_network_is_refused(preset, settings):
    with pytest.raises(zoo.ZooError, match=r"limit|at most|<="):
        zoo.build(preset, **settings)
    with pytest.raises(zoo.ZooError, match=r"limit|at most|<="):
        zoo.train(preset, V1 / "data", "run", settings=settings)


def test_options_past_their_limits_are_refused(tiny_bundle):
    with pytest.raises(zoo.ZooError, match="from 2 to 1000"):
        zoo.load(tiny_bundle)(0, steps=10**9)
    with pytest.raises(zoo.ZooError, match="from 1 to 32"):
        tiny_slots()(Path(__file__).parents[1] / "examples", slots=10**6)
