"""Bundles: what they hold, what export refuses, and what it never destroys."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import zoo
from helpers import assert_close, levels_apart, plain_session, python, tiny_dit, tiny_slots
from zoo._utils.files import sha256

POINTS = np.random.RandomState(0).standard_normal((4, 9, 5))


def feeds(**changes):
    given = {"labels": [1, 9], "steps": 3, "guidance": 2.0} | changes
    arrays = {name: np.array(value) for name, value in given.items()}
    noise = np.ones((2, 1, 8, 8), np.float32)
    return arrays | {"guidance": arrays["guidance"].astype(np.float32), "noise": noise}


def test_the_manifest_describes_every_file(tiny_bundle, tiny_folder):
    manifest = json.loads((tiny_bundle / "manifest.json").read_text())
    on_disk = {p.name: sha256(p) for p in tiny_bundle.iterdir()}
    del on_disk["manifest.json"], on_disk["README.md"]
    assert {name: info["sha256"] for name, info in manifest["files"].items()} == on_disk
    assert manifest["source"]["weights_sha256"] == sha256(tiny_folder / "model.safetensors")
    cases = manifest["parity"]["cases"]
    assert [(c["axes"]["batch"], c["options"]["steps"]) for c in cases] == [(1, 4), (3, 3)]
    assert manifest["parity"]["provider"] == "CPUExecutionProvider"


def test_graphs_are_standard_and_large_ones_share_one_data_file(tiny_folder, monkeypatch):
    monkeypatch.setattr("zoo_onnx.graphs._SELF_CONTAINED_BYTES", 0)
    bundle = zoo.export(tiny_folder, "bundle")

    def stored(graph):
        found = {
            (t.external_data[0].value, t.external_data[1].value)
            for t in graph.initializer
            if t.external_data
        }
        bodies = (a.g for node in graph.node for a in node.attribute if a.name == "body")
        return found.union(*map(stored, bodies))

    places = {}
    for path in bundle.glob("*.onnx"):
        onnx.checker.check_model(path, full_check=True)
        model = onnx.load(path, load_external_data=False)
        assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
        assert model.ir_version == 10
        assert str(Path(zoo.__file__).parents[1]).encode() not in path.read_bytes()
        places[path.name] = stored(model.graph)
    whole = places.pop("model.onnx")
    assert whole == set().union(*places.values())
    assert {location for location, _ in whole} == {"model.onnx.data"}


def test_the_known_answer_replays(tiny_bundle):
    case, session = np.load(tiny_bundle / "known_answer.npz"), plain_session(tiny_bundle)
    (latents,) = session.run(["latents"], {i.name: case[i.name] for i in session.get_inputs()})
    assert_close(latents, case["latents"], 2e-3)


def test_a_small_pipeline_is_one_file(tiny_bundle):
    shutil.copy(tiny_bundle / "model.onnx", ".")
    assert plain_session(Path()).run(["image"], feeds())[0].shape == (2, 8, 8, 1)


@pytest.mark.parametrize(
    "bad",
    [
        {"labels": [1, -1]},
        {"labels": [10, 1]},
        {"steps": 0},
        {"steps": 1001},
        {"guidance": np.nan},
    ],
)
def test_the_graph_itself_refuses_values_out_of_range(tiny_bundle, bad):
    session = plain_session(tiny_bundle)
    assert session.run(["image"], feeds())[0].shape == (2, 8, 8, 1)
    with pytest.raises(Exception, match=f"{next(iter(bad))}_must_be_from"):
        session.run(None, feeds(**bad))


def test_frozen_options(tiny_folder, cli):
    cli("export", tiny_folder, "-o", "b", "--set", "steps=5", "--set", "sampler=ddpm")
    inputs = {i.name: i.shape for i in plain_session(Path("b")).get_inputs()}
    assert set(inputs) == {"labels", "noise", "step_noise", "guidance"}
    assert inputs["step_noise"] == ["batch", 5, 1, 8, 8]
    bundle = zoo.load("b", device="cpu")
    expected = zoo.load(tiny_folder, device="cpu")(3, seed=1, steps=5, sampler="ddpm")["image"]
    assert levels_apart(bundle(3, seed=1, steps=5)["image"], expected) <= 1
    with pytest.raises(zoo.ZooError, match=r"steps fixed at 5.*--set steps=6"):
        bundle(3, steps=6)
    with pytest.raises(zoo.ZooError, match="sampler fixed at ddpm"):
        bundle(3, sampler="ddim")


def test_another_architecture_exports_and_runs_without_its_plugin(toy, tmp_path):
    model = zoo.build("toy", device="cpu")
    expected = model(POINTS, seed=4, slots=6, sharpness=2)["masks"]
    assert expected.shape == (4, 6, 9)
    cases = zoo.info(zoo.export(model, "bundle"))["parity"]["cases"]
    assert len({2, *(case["axes"]["length"] for case in cases)}) == 3
    assert len({2, *(case["options"]["slots"] for case in cases)}) == 3

    np.save("points.npy", POINTS[0])
    arguments = ["run", "bundle", "points.npy", "--seed", "4", "--slots", "6", "--sharpness", "2"]
    assert python("from zoo._cli import main; main()", *arguments).strip() == "bundle.npz"
    assert_close(np.load("bundle.npz")["masks"], expected[:1])


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ("random", "random operator RandomNormalLike"),
        ("host randomness", "differs from PyTorch in masks"),
        ("frozen batch", "freezes an axis"),
        ("frozen length", "freezes an axis"),
        ("nan", "PyTorch gives NaN"),
        ("nan in onnx", "model.onnx gives NaN"),
        ("wrong at batch 3", "differs from PyTorch in masks.*batch 3"),
        ("mixes the batch", "mixes the items of its batch"),
        ("scales by the batch", "mixes the items of its batch"),
        ("branch", "cannot be traced"),
    ],
)
def test_a_flawed_model_leaves_no_bundle(toy, tmp_path, flaw, cause):
    with pytest.raises(zoo.ZooError, match=cause):
        zoo.export(zoo.build("toy", flaw=flaw), "bundle")
    assert not list(tmp_path.iterdir())


def test_nan_is_caught_before_it_becomes_a_black_picture():
    model = tiny_dit()
    model.module.head.bias.data[0] = np.nan
    with pytest.raises(zoo.ZooError, match="NaN"):
        model(1, steps=2)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "model.onnx"])
def test_a_folder_that_is_no_bundle_is_left_alone(tiny_folder, tmp_path, name):
    (tmp_path / name).write_text('{"name": "mine"}')
    for output in (tmp_path, tmp_path / name):
        with pytest.raises(zoo.ZooError, match="is not a bundle"):
            zoo.export(tiny_folder, output)
    assert contents(tmp_path) == {name: b'{"name": "mine"}'}


def test_replacing_a_bundle_keeps_what_the_user_added(toy, tiny_bundle, tmp_path):
    folder = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    (folder / "shoes.png").write_bytes(b"mine")
    (folder / "README.md").write_bytes(b"edited")
    before = contents(folder)
    with pytest.raises(zoo.ZooError):
        zoo.export(zoo.build("toy", flaw="nan"), folder)
    assert contents(folder) == before

    zoo.export(zoo.build("toy"), folder)
    after = contents(folder)
    assert (after["shoes.png"], after["README.md"]) == (b"mine", b"edited")
    assert "stage-denoise.onnx" not in after
    assert zoo.load(folder)(POINTS)["masks"].shape == (4, 3, 9)


def test_a_damaged_bundle_does_not_run(tiny_bundle, tmp_path):
    data = shutil.copytree(tiny_bundle, tmp_path / "bundle") / "model.onnx.data"
    data.write_bytes(data.read_bytes()[::-1])
    with pytest.raises(zoo.ZooError, match=r"model\.onnx\.data fails its SHA-256"):
        zoo.load("bundle")
    data.unlink()
    with pytest.raises(zoo.ZooError, match=r"model\.onnx\.data is missing"):
        zoo.load("bundle")


def test_a_bundle_runs_without_torch_or_telemetry(tiny_bundle):
    code = """import os, sys, zoo
zoo.load(sys.argv[1])("bag", steps=2).save("bag.png")
print({"torch", "onnx", "huggingface_hub"} & set(sys.modules), os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert python(code, tiny_bundle).split() == ["set()", "1"]


def test_a_tiny_constant_is_not_taken_for_zero():
    """With sharp attention, a slot wins nothing, and only 1e-8 keeps its mean from 0 / 0."""
    model = tiny_slots(slots=12)
    model.module.slot_attention.project_q.weight.data *= 300
    graph = onnx.load(zoo.export(model, "bundle") / "stage-perceive.onnx").graph
    scalars = [onnx.numpy_helper.to_array(t) for t in graph.initializer if not t.dims]
    assert np.float32(1e-8) in scalars


def test_cores_take_their_own_items_even_after_the_bundle_is_replaced(tiny_bundle):
    folder, labels = shutil.copytree(tiny_bundle, "bundle"), np.arange(9)
    serial, parallel, late = (zoo.load(folder, device="cpu", threads=n) for n in (1, 3, 3))
    expected = serial(labels, seed=1, steps=2)["latents"]
    assert parallel.lanes(parallel.backend, len(labels))[1] == 3
    assert_close(parallel(labels, seed=1, steps=2)["latents"], expected)
    zoo.export(tiny_dit(depth=2), folder)
    assert_close(late(labels, seed=1, steps=2)["latents"], expected)


def test_a_default_bundle_has_a_twin_for_large_convolutions_which_export_checks(monkeypatch):
    model = tiny_slots(image_size=32, decoder_width=48)
    bundle = zoo.load(folder := zoo.export(model, "bundle"), device="cpu")
    assert "stage-render.cpu.onnx" in [each.name for each in bundle.backend.sessions.values()]
    for name, loops in [("stage-render.cpu", True), ("stage-render", False), ("model", False)]:
        assert (
            "Scan" in {n.op_type for n in onnx.load(folder / f"{name}.onnx").graph.node}
        ) == loops
    monkeypatch.setattr("zoo_onnx.passes.winograd.TO_FIRST", (0, 3, 2, 1))
    with pytest.raises(zoo.ZooError, match="the run in stages differs"):
        zoo.export(model, "other")
