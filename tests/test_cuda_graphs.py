"""What a `cuda` bundle would launch, counted without a GPU."""

import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import onnx
import onnx_ir as ir
import pytest

import zoo
from helpers import tiny_dit, tiny_gan
from zoo_onnx.passes.norms import group_norm

CUDA = tomllib.loads(Path(__file__).with_name("cuda_kernels.toml").read_text())

# Attention is a product, a reordering with the bias, and the attention. The others move no data.
LAUNCHES = {"Attention": 3} | dict.fromkeys(
    ["Flatten", "Reshape", "Squeeze", "Unsqueeze", "Shape"], 0
)


def nodes(path):
    return list(ir.load(path).graph.all_nodes())


def kinds(bundle, stage):
    return Counter(node.op_type for node in nodes(bundle / f"stage-{stage}.onnx"))


def launches(counts):
    return sum(LAUNCHES.get(kind, 1) * count for kind, count in counts.items())


def test_cuda_has_a_kernel_for_every_node(cuda_bundle):
    """The schedule is left out: the runner computes it on the host."""
    checked = 0
    for path in cuda_bundle.glob("*.onnx"):
        onnx.checker.check_model(path, full_check=True)
        for node in nodes(path) if not path.name.endswith(".cpu.onnx") else ():
            if node.name.startswith("plan/") or node.op_type == "Constant":
                continue
            assert node.op_type in CUDA, node
            if node.domain:
                formal = [("T", x) for x in node.inputs]
            else:
                schema = onnx.defs.get_schema(node.op_type, 18)
                sides = (schema.inputs, node.inputs), (schema.outputs, node.outputs)
                formal = [(f.type_str, x) for side in sides for f, x in zip(*side, strict=False)]
            for constraint, value in formal:
                if value is not None and value.dtype and constraint in CUDA[node.op_type]:
                    assert value.dtype.name.lower() in CUDA[node.op_type][constraint].split(), node
                    checked += 1
    assert checked > 200
    assert "Scan" not in {node.op_type for node in nodes(cuda_bundle / "model.onnx")}


def test_a_dit_block_is_sixteen_launches_in_float16(cuda_bundles):
    manifest = zoo.load(bundle := cuda_bundles("dit"), device="cpu").manifest
    assert (manifest.precision, manifest.target) == ("fp16", "cuda")
    assert (manifest.parity.tolerance, manifest.parity.measure) == (0.02, "rms")
    deeper = zoo.export(
        tiny_dit(depth=3, in_channels=4, vae={"widths": [32]}), "deep", target="cuda"
    )
    block = kinds(deeper, "denoise") - kinds(bundle, "denoise")
    assert (block.total(), launches(block), block["Cast"]) == (16, 16, 0)
    step = nodes(bundle / "stage-denoise.onnx")
    fused = [node.outputs[0].dtype for node in step if node.op_type == "Attention"]
    assert fused == [ir.DataType.FLOAT16] * 2
    *sampler, counting = step[-9:]
    assert {x.dtype for node in sampler for x in node.outputs} == {ir.DataType.FLOAT}
    assert counting.outputs[0].name == "next_step"


def test_the_vae_has_its_channels_last_in_float16(cuda_bundles):
    found = kinds(bundle := cuda_bundles("dit"), "decode")
    assert found["Conv"] == found["InstanceNormalization"] == found["Sigmoid"] == 0
    assert found["Cast"] == 2  # on the way in, and on the way out
    norms = [node for node in nodes(bundle / "stage-decode.onnx") if node.op_type == "GroupNorm"]
    assert {tuple(x.dtype.name for x in n.inputs) for n in norms} == {("FLOAT16", "FLOAT", "FLOAT")}
    assert sum(node.attributes["activation"].value for node in norms) == len(norms) - 1 == 13
    for name in ("stage-decode.cpu.onnx", "model.cpu.onnx"):
        assert not {"GroupNorm", "NhwcConv"} & {node.op_type for node in nodes(bundle / name)}


def test_a_wrong_fusion_fails_the_export(monkeypatch):
    """The CPU runs the expansion of the fused nodes, not the graph that they came from."""

    def misread(node):
        return (norm := group_norm(node)) and replace(norm, groups=norm.groups // 2)

    monkeypatch.setattr("zoo_onnx.passes.cuda_only.group_norm", misread)
    model = tiny_dit(in_channels=4, vae={"widths": [8], "layers": 1, "groups": 4})
    with pytest.raises(zoo.ZooError, match="differs from PyTorch"):
        zoo.export(model, "bundle", target="cuda", precision="fp32")


def test_a_plain_dfgans_conditioning_is_a_few_products():
    """Its 48 MLPs are two products for each width."""
    model = tiny_gan(image_size=256, word_attention=[], kernels=1)
    found = kinds(zoo.export(model, "bundle", target="cuda"), "generate")
    assert found["Gemm"] + found["MatMul"] <= 9
    assert found["Cast"] <= 4 and launches(found) <= 150
