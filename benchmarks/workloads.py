"""What `speed.py` times. The peers get the very module that the bundles are exported from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

import dit_peers
import zoo
from peers import Run, eager
from zoo import plugin
from zoo._api.exporting import ExportJob
from zoo.testing import randomise
from zoo_dfgan.dynamic import DynamicConv
from zoo_dfgan.text import Text
from zoo_dit.vae_files import load_pinned_vae
from zoo_onnx.bundle import write_bundle
from zoo_slot_attention.data import samples
from zoo_slot_attention.program import Perceive

Arrays = dict[str, np.ndarray]

_FITTED = {"settings": {"sampler": "fitted"}}


@dataclass
class Workload:
    """`arguments` turns a bundle's feeds into the module's. `around` drives a peer on them."""

    module: nn.Module
    export: Callable[..., object]  # takes the folder, and choices as `zoo.export` does
    feeds: Callable[[int], Arrays]
    arguments: Callable[[Arrays], Sequence[Tensor]]
    tensor: str  # of the bundle, which equals the module's first output
    around: Callable[[Run, Arrays], np.ndarray] | None = None
    others: dict[str, nn.Module] = field(default_factory=dict)  # more peers, of other weights
    quicker: dict[str, tuple[dict, str]] = field(default_factory=dict)  # more of our settings
    heavy: bool = False  # a call takes seconds

    def calibration(self, feeds: Arrays) -> list[Sequence[Tensor]]:
        """What a peer's int8 is fitted to: the very inputs that it is then timed on."""
        if not self.around:
            return [self.arguments(feeds)]
        runs, network = [], eager(self.module)
        self.around(lambda *inputs: runs.append(inputs) or network(*inputs), feeds)
        return runs


def _model(name: str, **settings: object) -> zoo.Model:
    if zoo.list_models(name) and not settings:
        return zoo.load(name, device="cpu")
    model = zoo.build(name, device="cpu", **settings)
    for layer in randomise(model.module).modules():
        if isinstance(layer, DynamicConv):  # or mixing its kernels fades the signal
            layer.weight.data *= len(layer.bias) ** 0.5
    return model


def _of(model: zoo.Model, inputs: Sequence[object], **sample: object) -> dict:
    signature = model.signature

    def feeds(batch: int) -> Arrays:
        tensors = signature.input.encode([inputs[item % len(inputs)] for item in range(batch)])
        return tensors | signature.host_feeds(9, range(batch), signature.values({}))

    def export(folder: Path, **choices: object) -> None:
        zoo.export(model, folder, **choices, **(sample if choices else {}))

    return {"export": export, "feeds": feeds}


def photo_parts(count: int) -> list[Image.Image]:
    photo = Image.open(Path(__file__).parents[1] / "examples" / "cat.jpg").convert("RGB")
    side = min(photo.size) * 2 // 3
    corners = np.random.RandomState(0).rand(count, 2) * (np.array(photo.size) - side)
    return [photo.crop((x, y, x + side, y + side)) for x, y in corners.astype(int).tolist()]


def slots(name: str) -> Workload:
    model = _model(name)
    side = model.module.config.image_size
    small = plugin.ImageInput("pixels", 64, 64)  # scenes of any other size are enlarged
    pictures = samples(model.signature.input, 140) or samples(small, 140)
    names = [name for name in ("pixels", "noise") if name in model.signature.tensors()]
    if model.module.config.backbone != "none":
        pictures = [np.asarray(part.resize((side, side))) for part in photo_parts(12)]
    return Workload(
        Perceive(model.module, model.module.config.iterations),
        arguments=lambda feeds: [torch.tensor(feeds[name]) for name in names],
        tensor=model.signature.outputs[0].exact,
        **_of(model, pictures[-8:], sample=pictures[:-8]),
    )


class _Generator(nn.Module):
    """The peers are spared the LSTM, which a plain export cannot hold."""

    def __init__(self, generator: nn.Module) -> None:
        super().__init__()
        self.generator = generator

    def forward(
        self,
        noise: Tensor,
        sentence: Tensor,
        words: Tensor | None = None,
        padding: Tensor | None = None,
    ) -> tuple[Tensor, ...]:
        return self.generator(noise, Text(words, sentence, padding))


def gan(name: str, **settings: object) -> Workload:
    model = _model(name, **settings)
    known = model.signature.input.vocabulary
    captions = [f"a {c} {'bird' if 'bird' in known else 'bag'} on white" for c in ("red", "blue")]

    @torch.no_grad()
    def arguments(feeds: Arrays) -> list[Tensor]:
        text = model.module.text(torch.tensor(feeds["tokens"]), torch.tensor(feeds["lengths"]))
        words = [text.words, text.padding] if model.module.config.word_attention else []
        return [torch.tensor(feeds["noise"]), text.sentence, *words]

    return Workload(
        _Generator(model.module.generator),
        arguments=arguments,
        tensor="pixels",
        **_of(model, captions),
    )


def dit(name: str) -> Workload:
    model = _model(name)
    config, options = model.module.config, model.signature.values({})

    def given(feeds: Arrays) -> tuple[Tensor, Tensor]:
        return torch.tensor(feeds["labels"]), torch.tensor(feeds["noise"])

    def arguments(feeds: Arrays) -> list[Tensor]:
        labels, noise = given(feeds)
        return dit_peers.step_inputs(config, noise, torch.tensor(500), labels)

    return Workload(
        model.module,
        arguments=arguments,
        tensor="latents",
        around=lambda run, feeds: dit_peers.sample(run, config, *given(feeds), options),
        quicker={
            "fitted": (_FITTED, "cpu"),
            "fitted, int8": (_FITTED | {"precision": "int8"}, "cpu"),
        },
        others={"diffusers": dit_peers.same_size(config)},
        **_of(model, range(10)),
    )


@torch.no_grad()
def vae() -> Workload:
    """The real weights, on the latents of parts of a photograph."""
    owner = zoo.build("dit-s-8", depth=1, device="cpu")
    module = owner.module.vae
    load_pinned_vae(module)
    parts = [part.resize((256, 256)) for part in photo_parts(9)]
    pixels = torch.tensor(np.stack(parts)).permute(0, 3, 1, 2) / 127.5 - 1
    latents = torch.cat([module.posterior(one)[0] for one in pixels.split(1)]).numpy()
    image = plugin.ImageOutput("image", (256, 256, 3), "pixels")
    signature = plugin.Signature(plugin.ArrayInput("latents", (4, 32, 32)), (image,), max_batch=1)
    stages = [plugin.Stage("decode", module, ["latents"], ["pixels"])]
    program = plugin.Program(signature, stages, torch.device("cpu"))

    def export(folder: Path, precision: str = "fp32", target: str = "", **more: float) -> None:
        target = target or ("cpu" if precision == "int8" else "portable")
        given = {"latents": latents[1:]}
        job = ExportJob(program, owner.about, None, "onnx", precision, target, given, **more)
        write_bundle(replace(job, examples=given), folder)

    return Workload(
        module,
        export,
        feeds=lambda batch: {"latents": latents[:batch]},
        arguments=lambda feeds: [torch.tensor(feeds["latents"])],
        tensor="pixels",
        heavy=True,
    )


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "dit-fashion": partial(dit, "dit-fashion"),
    "dfgan-fashion": partial(gan, "dfgan-fashion"),
    "slot-attention-tetrominoes": partial(slots, "slot-attention-tetrominoes"),
    "slot-attention-tetrominoes-set": partial(slots, "slot-attention-tetrominoes-set"),
    "slot-attention-photos": partial(slots, "slot-attention-photos"),
    "slot-attention-clevr": partial(slots, "slot-attention-clevr"),
    "dfgan-cub-plain": partial(gan, "dfgan-cub", word_attention=[], kernels=1),
    "dfgan-cub": partial(gan, "dfgan-cub"),
    "vae": vae,
}
