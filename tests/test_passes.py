"""Each graph rewrite keeps the function, applies where it should, and leaves the rest alone."""

from collections import Counter

import numpy as np
import onnx_ir as ir
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from helpers import assert_close
from zoo import plugin
from zoo.testing import randomise
from zoo_onnx import passes
from zoo_onnx.passes.cuda_only import expansion
from zoo_onnx.trace import trace_stages


class Net(nn.Module):
    def __init__(self, forward, *layers):
        super().__init__()
        self.layers, self.compute = nn.ModuleList(layers), forward

    def forward(self, x):
        return self.compute(x, *self.layers)


def rewritten(module, shape, target):
    """The operators of `module` for a target, after a comparison with PyTorch."""
    signature = plugin.Signature(plugin.ArrayInput("x", shape), (plugin.ArrayOutput("y", ()),))
    stage = plugin.Stage("net", randomise(module), ["x"], ["y"])
    ((_, model),) = trace_stages(plugin.Program(signature, [stage], torch.device("cpu")))
    passes.prepare(model, target)
    passes.finish(model, target)
    session = onnxruntime.InferenceSession(
        ir.to_proto(expansion(model) or model).SerializeToString(),
        providers=["CPUExecutionProvider"],
    )
    for batch in (1, 3):
        sizes = [batch, *(size if isinstance(size, int) else 5 + batch for size in shape)]
        x = np.random.RandomState(batch).standard_normal(sizes).astype(np.float32) + 0.5
        (found,) = session.run(None, {session.get_inputs()[0].name: x})
        assert_close(found, module(torch.tensor(x)), 5e-5)
    return Counter(node.op_type for node in ir.traversal.RecursiveGraphIterator(model.graph))


def double(x, mode="nearest"):
    return F.interpolate(x, scale_factor=2.0, mode=mode)


def test_transposed_convolutions_become_ordinary_ones():
    shapes = [(2, 0, 0), (3, 1, 1), (3, 0, 0), (4, 1, 0), (5, 2, 1), (5, 1, 0), (4, 3, 0)]
    layers = [nn.ConvTranspose2d(3, 2, k, 2, pad, extra, bias=k != 4) for k, pad, extra in shapes]

    def forward(x, *layers):
        results = [layer(x) for layer in layers]
        results[-2] = results[-2][:, :, 1:-1, :-1]
        return torch.cat([y.flatten(1) for y in results], 1)

    found = rewritten(Net(forward, *layers), (3, 6, 7), "portable")
    assert (found["ConvTranspose"], found["Conv"]) == (0, len(shapes))


@pytest.mark.parametrize("target", ["portable", "cuda"])
@pytest.mark.parametrize("shape", [(3, 5, 6), (3, "height", "width")])
def test_a_convolution_of_repeated_pixels_runs_at_the_low_resolution(target, shape):
    net = Net(lambda x, conv: conv(double(x)), nn.Conv2d(3, 4, 3, padding=1))
    assert rewritten(net, shape, target)["Resize"] == 0


def test_other_convolutions_are_left_alone():
    layers = [
        nn.Conv2d(48, 48, 3, padding=1, groups=2),
        nn.Conv2d(48, 48, 3, padding=2, dilation=2),
        nn.Conv2d(48, 48, 3, stride=2, padding=1),
        nn.Conv2d(48, 48, 3),
        nn.Conv2d(48, 48, (3, 5), padding=(1, 2)),
        nn.ConvTranspose2d(48, 4, 3, stride=3),
        nn.Conv2d(48, 8, 3, padding=1),
    ]

    def forward(x, *layers):
        results = [layer(x) for layer in layers[:-1]] + [layers[-1](double(x, "bilinear"))]
        return torch.cat([y.flatten(1) for y in results], 1)

    found = rewritten(Net(forward, *layers), (48, 32, 32), "cpu")
    assert [found[op] for op in ("Conv", "ConvTranspose", "Resize", "Scan")] == [6, 1, 1, 0]


@pytest.mark.parametrize("shape", [(48, 32, 32), (48, 44, 100)])
def test_winograd(shape):
    def forward(x, three, five, enlarged, transposed):
        x = five(three(x).relu())
        return enlarged(double(x)) + transposed(x)[:, :, :-1, :-1]

    layers = [nn.Conv2d(48, 48, k, padding=k // 2, bias=k == 3) for k in (3, 5, 3)]
    found = rewritten(Net(forward, *layers, nn.ConvTranspose2d(48, 48, 5, 2, 1)), shape, "cpu")
    assert not found["Conv"] + found["ConvTranspose"] + found["Resize"]
    assert found["Transpose"] == 2 + 2 * 4  # the others are of kernels, which the runtime folds


@pytest.mark.parametrize(
    ("target", "shape", "loops"),
    [
        ("cuda", (24, 5, 7), False),
        ("portable", (24, 6, 6), False),
        ("cpu", (24, 32, 64), True),
        ("portable", (24, "height", 4), True),
    ],
)
def test_convolutions_with_each_samples_own_kernels(target, shape, loops):
    def convolve(x, outputs, side, maker):
        made = maker(x.mean((2, 3))) / 8
        kernels = made[:, outputs:].unflatten(1, (outputs, 24, side, side))
        return plugin.per_sample_conv(x, kernels, made[:, :outputs])

    def forward(x, first, second, third):
        return convolve(convolve(double(convolve(x, 24, 5, first)), 24, 3, second), 3, 3, third)

    makers = (nn.Linear(24, n * (24 * side**2 + 1)) for n, side in [(24, 5), (24, 3), (3, 3)])
    assert bool(rewritten(Net(forward, *makers), shape, target)["Scan"]) == loops


def test_a_convolution_to_few_channels():
    net = Net(lambda x, conv: conv(x), nn.Conv2d(16, 3, 5, padding=2))
    assert rewritten(net, (16, 7, 9), "cpu")["Conv"] == 0


def test_the_channels_stay_last():
    def forward(x, grow, norm, point):
        x = F.silu(norm(grow(x) + 30))
        x = x * x.mean((2, 3), keepdim=True) - x.mean((2, 3))[:, :, None, None]
        return double(point(F.leaky_relu(x)))[:, 1:, 2:] / torch.arange(1, 2 * x.shape[3] + 1)

    layers = nn.ConvTranspose2d(48, 64, 5, 2, 2, 1), nn.GroupNorm(4, 64), nn.Conv2d(64, 32, 1)
    found = rewritten(Net(forward, *layers), (48, 32, 32), "cpu")
    assert not found["InstanceNormalization"] + found["Resize"] + found["ReduceMean"]
    assert found["Conv"] == 0 and found["Expand"] > 0


@pytest.mark.parametrize(
    ("attend", "fused"),
    [
        (F.scaled_dot_product_attention, 1),
        (lambda q, k, v: F.scaled_dot_product_attention(q, k[:, :, 1:], v[:, :, 1:], scale=2), 1),
        (lambda q, k, v: (q @ k.mT / 3).softmax(-1) @ v[..., :2], 1),
        (lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), 0),
        (lambda q, k, v: (q @ k.mT).softmax(2) @ v, 0),
        (lambda q, k, v: (q @ k[:, :1].mT).softmax(-1) @ v, 0),
    ],
)
def test_attention_is_fused_where_it_is_plain(attend, fused):
    def forward(x, qkv):
        return attend(*qkv(x).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4))

    found = rewritten(Net(forward, nn.Linear(8, 24)), (6, 8), "cuda")
    assert (found["MultiHeadAttention"], found["Softmax"]) == (fused, 1 - fused)


@pytest.mark.parametrize(("order", "projected"), [((0, 1, 2), 1), ((1, 0, 2), 0)])
def test_attention_takes_in_its_projection(order, projected):
    def forward(x, qkv):
        parts = [part.unflatten(2, (2, 4)).transpose(1, 2) for part in qkv(x).chunk(3, 2)]
        return F.scaled_dot_product_attention(*(parts[index] for index in order))

    found = rewritten(Net(forward, nn.Linear(8, 24)), (6, 8), "cuda")
    assert (found["Attention"], found["MultiHeadAttention"]) == (projected, 1 - projected)


def test_gelu_and_adaptive_norms_are_fused_where_they_are_exact():
    def forward(x, linear, norm):
        scale, shift = x[:, :1], x[:, 1:2]
        plain = F.layer_norm(x, (8,)) * scale + shift
        others = norm(x) * scale + shift, F.layer_norm(x, (8,), eps=0.1) * x + shift
        curves = F.gelu(linear(x), approximate="tanh"), F.gelu(x + shift, approximate="tanh")
        return torch.cat([plain, *others, *curves, F.gelu(x)], 1)

    found = rewritten(Net(forward, nn.Linear(8, 8), nn.LayerNorm(8)), (6, 8), "cuda")
    assert [found[op] for op in ("FastGelu", "Tanh", "Erf", "Add")] == [2, 0, 1, 4]


@pytest.mark.parametrize(("groups", "fused"), [(3, 2), (2, 0)])
def test_group_norms_that_cudas_kernel_takes(groups, fused):
    def forward(x, first, conv, second):
        normed = second(conv(F.silu(first(x + 3))))
        return normed + F.silu(normed)

    layers = (
        nn.GroupNorm(groups, 6),
        nn.Conv2d(6, 6, (3, 2), 2, (1, 0)),
        nn.GroupNorm(groups, 6, 0.1),
    )
    found = rewritten(Net(forward, *layers), (6, 5, 8), "cuda")
    assert (found["GroupNorm"], found["NhwcConv"]) == (fused, fused // 2)


def test_layers_that_read_one_input_are_batched():
    def mlp(width):
        return nn.Sequential(nn.Linear(5, width), nn.ReLU(), nn.Linear(width, 3))

    layers = [*map(mlp, [4] * 5 + [6]), *(nn.Linear(5, 2) for _ in range(4))]
    net = Net(lambda x, *layers: torch.cat([layer(x) for layer in layers], 1), *layers)
    found = rewritten(net, (5,), "portable")
    assert (found["Gemm"], found["MatMul"], found["Split"]) == (4, 1, 2)
