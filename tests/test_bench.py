"""What `zoo bench` reports. How long anything takes is for benchmarks/, not for tests."""

import json

import pytest

import zoo


@pytest.mark.slow
def test_a_model_in_each_back_end(tiny_folder, cli, home):
    arguments = ["--batch", 2, "--device", "cpu", "--set", "steps=3", "--json"]
    rows = json.loads(cli("bench", tiny_folder, *arguments).stdout)
    forms = [(row["backend"], row["precision"]) for row in rows]
    assert forms == [("pytorch", "fp32"), ("onnxruntime", "fp32"), ("onnxruntime", "int8")]
    for row in rows:
        assert row["items_per_s"] == pytest.approx(2000 / row["latency_ms"])
        assert row["load_s"] > 0 and row["peak_mb"] > 10
    assert rows[0]["error"] is None and 0 < rows[1]["error"] < 0.01
    assert not list(home.glob("bench-*"))


def test_a_bundle_alone(tiny_bundle, cli):
    header, row = cli("bench", tiny_bundle, "--device", "cpu").stdout.splitlines()
    assert "LATENCY_MS" in header and row.split()[:3] == ["onnxruntime", "fp32", "cpu"]


def test_a_preset_and_a_precision_that_fails():
    _, failed = zoo.bench("slot-attention-tetrominoes-set-quick", device="cpu", precisions=["fp8"])
    assert "Unknown precision" in failed["failure"]


def test_mistakes_are_refused(tiny_folder):
    with pytest.raises(zoo.ZooError, match="Did you mean 'steps'"):
        zoo.bench(tiny_folder, settings={"step": 3})
    with pytest.raises(zoo.ZooError, match="batch must be"):
        zoo.bench(tiny_folder, batch=0)
