"""fp16 and int8: what is lowered, what is kept, and what must not depend on the machine."""

import shutil
from pathlib import Path

import numpy as np
import onnx_ir as ir
import pytest

import zoo
from helpers import CAPTIONS, PICTURES, python, tiny_dit, tiny_slots
from zoo.plugin.exporter import StageSpec, rms_error
from zoo_onnx.reduced.choosing import choose
from zoo_onnx.reduced.int8 import rounded
from zoo_onnx.reduced.layers import Layer


def nodes(path, op_type=None):
    every = ir.traversal.RecursiveGraphIterator(ir.load(path).graph)
    return [node for node in every if op_type in (None, node.op_type)]


def test_what_float16_cannot_hold_stays_float32():
    """The CPU would give the right answer either way, so this looks at the types."""
    model = tiny_dit()
    block = model.module.blocks[0]
    block.mlp_in.weight.data *= 1e5
    block.mlp_out.weight.data /= 100
    bundle = zoo.export(model, "bundle", precision="fp16")
    assert not [node for node in nodes(bundle / "model.onnx") if node.domain]
    types = {
        tuple(node.inputs[1].shape): node.outputs[0].dtype.name
        for node in nodes(bundle / "stage-denoise.onnx", "MatMul")
    }
    assert (types[16, 48], types[16, 64], types[64, 16]) == ("FLOAT16", "FLOAT", "FLOAT")


def test_slots_add_up_in_float32(cuda_bundles):
    path = cuda_bundles("slots") / "stage-perceive.onnx"
    assert {node.outputs[0].dtype.name for node in nodes(path, "ReduceSum")} == {"FLOAT"}
    assert "FLOAT16" in {node.outputs[0].dtype.name for node in nodes(path, "Conv")}
    scalars = [x.const_value.numpy() for x in ir.load(path).graph.initializers.values()]
    assert any(x.dtype == np.float32 and x.size == 1 and x == np.float32(1e-8) for x in scalars)


@pytest.fixture(scope="module")
def int8(tmp_path_factory):
    model = tiny_slots(encoder_width=64, decoder_width=16, slot_size=64)
    folder = tmp_path_factory.mktemp("int8")
    return model, zoo.export(model, folder, precision="int8", sample=PICTURES, tolerance=0.2)


def test_int8_has_products_and_convolutions_in_bytes(int8):
    model, folder = int8
    facts = zoo.info(folder)
    assert (facts["target"], facts["parity"]["tolerance"]) == ("cpu", 0.2)
    assert {"QLinearConv", "MatMulIntegerToFloat"} < {
        n.op_type for n in nodes(folder / "model.onnx")
    }
    found, expected = (m(PICTURES[::-1].copy(), seed=5) for m in (zoo.load(folder), model))
    assert 0 < rms_error(found["slots"], expected["slots"]) < 0.1
    assert "known answer on cpu" in zoo.verify(folder)[str(folder)]


def test_an_int8_sample_does_not_depend_on_its_batch(int8):
    bundle = zoo.load(int8[1], max_batch=8)
    noise = np.random.RandomState(0).standard_normal((2, 3, 64))
    pictures = np.stack([PICTURES[0] // 8 + 112, PICTURES[1]])
    alone = bundle(pictures[:1], noise=noise[:1])
    together = bundle(pictures, noise=noise * np.array([1, 50])[:, None, None])
    for name in ("slots", "masks"):
        assert rms_error(together[name][:1], alone[name]) < 1e-5


def test_neighbouring_int8_weights_cannot_saturate_16_bits():
    weights = np.random.RandomState(0).standard_t(2, (64, 5000)).astype(np.float32)
    weights[:, 0], weights[:, 1] = 0, 1
    small, scales = rounded(weights)
    pairs = small.astype(int).reshape(32, 2, -1)
    assert 255 * max(pairs.clip(0).sum(1).max(), -pairs.clip(max=0).sum(1).min()) < 2**15
    assert np.abs(small * scales - weights).max(0).tolist() <= (0.51 * scales).tolist()


def test_int8_on_an_emulated_cpu_without_vnni(int8, required):
    if not (qemu := shutil.which("qemu-x86_64")):
        required("qemu-x86_64 is not installed")
    code = "import sys, zoo; print(zoo.verify(sys.argv[1]).popitem()[1])"
    here, there = (python(code, int8[1], via=via) for via in ([], [qemu, "-cpu", "Haswell"]))
    errors = [float(text.split("within ")[1].split()[0]) for text in (here, there)]
    assert errors[1] < 1.5 * errors[0]


def test_layers_are_chosen_by_their_measured_error():
    stage = StageSpec("net", (), ())
    layers = [Layer(stage, f"{kind}{i}", kind, 10) for kind in "abc" for i in range(4)]
    own = {layer.name: 0.5 if layer.name == "b3" or layer.kind == "c" else 0.01 for layer in layers}

    def error(group):
        return np.linalg.norm([own[layer.name] for layer in group])

    assert len(choose(layers, error, 2)) == 12
    chosen = choose(layers, error, 0.1)
    assert error(chosen) <= 0.1
    assert {"a0", "a3", "b0", "b1"} <= {layer.name for layer in chosen}
    assert choose(layers, error, 0.001) == ()


def test_a_precision_past_its_tolerance_leaves_no_bundle(monkeypatch):
    monkeypatch.setattr("zoo_onnx.reduced.choose", lambda layers, *_: tuple(layers))
    with pytest.raises(zoo.ZooError, match=r"differs from PyTorch.*0\.0001 is allowed"):
        zoo.export(tiny_dit(hidden_size=64), "bundle", precision="int8", tolerance=1e-4)
    assert not Path("bundle").exists()


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"precision": "int8", "target": "cuda"}, "int8 needs the target cpu"),
        ({"precision": "fp16", "target": "cpu"}, "needs the target portable or cuda"),
        ({"precision": "bf16"}, "Choose from: fp32, fp16, int8"),
        ({"sample": CAPTIONS}, "for a lower precision"),
        ({"precision": "int8", "tolerance": float("nan")}, "tolerance must be"),
        ({"precision": "int8", "sample": ["sneeker"]}, "Did you mean 'sneaker'"),
    ],
)
def test_choices_that_do_not_fit(tiny_folder, choices, cause):
    with pytest.raises(zoo.ZooError, match=cause):
        zoo.export(tiny_folder, "bundle", **choices)


def test_a_tolerance_for_bf16_does_not_excuse_a_float32_graph(monkeypatch):
    parity = zoo.load(zoo.export(tiny_slots(), "bundle", tolerance=0.02)).manifest.parity
    assert (parity.tolerance, parity.measure) == (0.02, "rms")

    def spoil(model, target):
        for value in model.graph.initializers.values():
            if value.dtype == ir.DataType.FLOAT and len(value.shape) == 4:
                value.const_value = ir.tensor(value.const_value.numpy() * 1.02)

    monkeypatch.setattr("zoo_onnx.passes.finish", spoil)
    with pytest.raises(zoo.ZooError, match=r"0\.002 is allowed|1 is allowed"):
        zoo.export(tiny_slots(), "other", tolerance=0.5)


def test_a_model_that_came_from_a_folder_is_lowered_after_its_weights_are_freed():
    folder = tiny_slots().save("model")
    bundle = zoo.load(zoo.export(folder, "bundle", precision="fp16"))
    found, expected = (each(PICTURES, seed=0)["masks"] for each in (bundle, zoo.load(folder)))
    assert 0 < rms_error(found, expected) < 0.02
