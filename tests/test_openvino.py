"""The OpenVINO back end: its answers, what `auto` makes of it, and what it keeps."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest

import zoo
from helpers import CAPTIONS, PICTURES, TINY_MODELS, assert_close, levels_apart, python, tiny_slots
from zoo._openvino import compiled, engine, shelf
from zoo.plugin.exporter import rms_error

pytestmark = pytest.mark.runtimes

INPUTS = {"dit": [1, 7], "gan": CAPTIONS, "slots": list(PICTURES[:2])}


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    return cache(lambda name: zoo.export(TINY_MODELS[name](), folder / name))


def forms(model, stage):
    return next(x.forms for spec, x in model.backend.sessions.items() if spec.name == stage)


@pytest.mark.parametrize("name", INPUTS)
def test_it_agrees_with_pytorch_at_every_shape_and_from_threads(portable, name):
    there, model, inputs = zoo.load(portable(name), threads=2), TINY_MODELS[name](), INPUTS[name]
    assert there.device == "openvino"
    calls = [inputs, inputs[:1], inputs * 3, *[inputs[::-1]] * 4]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda given: there(given, seed=1), calls))
    for found, given in zip(results, calls, strict=True):
        for key, expected in model(given, seed=1).items():
            if expected.dtype == np.uint8:
                assert levels_apart(found[key], expected) <= 1
            else:
                assert_close(found[key], expected, 2e-3)


def test_options_change_from_call_to_call(portable):
    there, here = (zoo.load(portable("dit"), device=name) for name in ("openvino", "cpu"))
    for steps, guidance in [(3, 1), (3, 4), (7, 1), (97, 2), (3, 1)]:
        found, expected = (m([2], seed=0, steps=steps, guidance=guidance) for m in (there, here))
        assert_close(found["latents"], expected["latents"], 2e-3)


def test_shapes_that_recur_are_compiled_for_up_to_a_limit(portable, monkeypatch):
    monkeypatch.setattr(compiled, "_MOST_SHAPES", 3)
    model = zoo.load(portable("slots"), device="openvino", threads=1)
    for count in (1, 2, 3, 3, 3, 4, 4, 4, 4):
        model(PICTURES[:count], seed=0)
    assert [shapes and shapes[0][0] for shapes, _ in forms(model, "render")] == [1, None, 3]


def test_the_next_load_compiles_nothing_unless_the_shelf_is_damaged(portable, home, monkeypatch):
    first = zoo.load(portable("slots"), device="openvino")(PICTURES[:2], seed=0)["masks"]
    with monkeypatch.context() as patch:
        patch.setattr(type(engine.core()), "compile_model", None)
        again = zoo.load(portable("slots"), device="openvino")(PICTURES[:2], seed=0)["masks"]
    assert np.array_equal(again, first)
    for path in (home / "openvino").iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    mended = zoo.load(portable("slots"), device="openvino")(PICTURES[:2], seed=0)["masks"]
    assert np.array_equal(mended, first)


def test_the_shelf_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(shelf, "_CAPACITY", 250)
    kept = shelf.Shelf("bundle")
    for key in "abc":
        kept.put(key, key.encode() * 100)
        python("")  # so that the files' times differ
    assert [kept.get(key) for key in "abc"] == [None, b"b" * 100, b"c" * 100]
    assert shelf.Shelf("another").get("c") is None


def spoil(monkeypatch, by, bf16_only):
    """This CPU may lack bf16, so float32 with an error stands in for it."""
    call, asked = compiled.CompiledStage.__call__, []

    def spoiled(self, arrays, settings):
        asked.append(settings.bf16)
        results = call(self, arrays, compiled.Settings(settings.threads))
        return [x * (1 + by) if settings.bf16 or not bf16_only else x for x in results]

    monkeypatch.setattr(compiled.CompiledStage, "__call__", spoiled)
    monkeypatch.setattr(engine, "has_bf16", lambda: True)
    return asked


@pytest.mark.parametrize(
    ("tolerance", "error", "bf16"), [(None, 1e-5, False), (0.02, 0.002, True), (0.02, 0.015, False)]
)
def test_bf16_is_taken_only_well_within_the_tolerance(monkeypatch, tolerance, error, bf16):
    bundle = zoo.export(tiny_slots(), "bundle", tolerance=tolerance)
    asked = spoil(monkeypatch, error, bf16_only=True)
    zoo.load(bundle)(PICTURES[:1])
    assert asked[-1] == bf16


def test_auto_passes_over_a_wrong_answer_and_says_so(portable, monkeypatch, cli):
    spoil(monkeypatch, 0.1, bf16_only=False)
    said = cli("run", portable("dit"), "bag", "--steps", 2).stderr
    assert "Using ONNX Runtime. Cannot run on openvino: on this CPU, it differs" in said
    assert "Ran on cpu" in said
    with pytest.raises(zoo.ZooError, match="differs from PyTorch"):
        zoo.load(portable("dit"), device="openvino")


def test_auto_keeps_winograds_convolutions_in_float32(caplog, monkeypatch):
    bundle = zoo.export(tiny_slots(image_size=32, decoder_width=48), "bundle")
    monkeypatch.setattr(logging.getLogger("zoo"), "propagate", True)
    with caplog.at_level(logging.INFO, "zoo"):
        assert zoo.load(bundle).device == "cpu"
    assert "Using ONNX Runtime" in caplog.text
    assert "on openvino" in zoo.verify(bundle, device="openvino").popitem()[1]


def test_bundles_that_it_cannot_take(tiny_folder):
    bundle = zoo.export(tiny_folder, "bundle", target="cpu")
    assert zoo.load(bundle).device == "cpu"
    with pytest.raises(zoo.ZooError, match="--target portable or --target openvino"):
        zoo.load(bundle, device="openvino")


def test_a_bundle_of_format_1_runs():
    v1 = Path(__file__).parent / "formats" / "v1"
    found = zoo.load(v1 / "bundle")(["dark", "light"], seed=0)["latents"]
    assert_close(found, np.load(v1 / "result.npz")["latents"])


def test_int8_by_nncf_runs_in_both_runtimes():
    model = tiny_slots(encoder_width=64, decoder_width=16, slot_size=64)
    choices = {"precision": "int8", "target": "openvino", "sample": PICTURES, "tolerance": 0.2}
    bundle = zoo.export(model, "bundle", **choices)
    graph = onnx.load(bundle / "model.onnx").graph
    assert not any(node.domain for node in graph.node)
    weights = [onnx.numpy_helper.to_array(x) for x in graph.initializer if len(x.dims) == 4]
    small = [x for x in weights if x.dtype == np.int8]
    assert small and max(np.abs(x.astype(int)).max() for x in small) <= 64  # so none saturates
    expected = model(PICTURES[::-1].copy(), seed=5)["masks"]
    for device in ("openvino", "cpu"):
        found = zoo.load(bundle, device=device)(PICTURES[::-1].copy(), seed=5)["masks"]
        assert 1e-4 < rms_error(found, expected) < 0.2


def test_it_needs_no_torch_and_loads_no_telemetry(portable):
    Path("openvino_telemetry.py").write_text("raise SystemExit('it was imported')")
    shutil.copytree(portable("dit"), "bundle")
    code = "import sys, zoo; m = zoo.load('bundle'); m(0); print(m.device, 'torch' in sys.modules)"
    assert python(code).split() == ["openvino", "False"]


def test_doctor_and_bench_know_it(portable):
    assert next(check for check in zoo.doctor() if check["name"] == "openvino")["ok"]
    assert zoo.bench(portable("slots"))[0]["backend"] == "openvino"
