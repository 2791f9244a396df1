"""The paper's twelve sizes, its 512 px model, and the small one that plugzoo ships."""

from dataclasses import replace

from zoo.plugin import Preset, imagenet_labels
from zoo_dit.config import DiTConfig, DiTTraining

IMAGENET = imagenet_labels()
FASHION = (
    "t-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "ankle boot",
)

# Depth, width and heads.
SIZES = {"s": (12, 384, 6), "b": (12, 768, 12), "l": (24, 1024, 16), "xl": (28, 1152, 16)}

_PAPER = DiTTraining(steps=400_000, batch_size=256, ema=0.9999, checkpoint_every=5000)

PRESETS = {
    f"dit-{name}-{patch}": Preset(DiTConfig(IMAGENET, *size, patch), _PAPER)
    for name, size in SIZES.items()
    for patch in (2, 4, 8)
}
PRESETS["dit-xl-2-512px"] = Preset(replace(PRESETS["dit-xl-2"].config, input_size=64), _PAPER)
PRESETS["dit-fashion-mnist"] = Preset(
    DiTConfig(
        FASHION,
        depth=6,
        hidden_size=192,
        num_heads=6,
        patch_size=4,
        input_size=28,
        in_channels=1,
        vae=None,
        sampler_steps=10,
        spacing="quadratic",
        guidance=1.5,
    ),
    DiTTraining(
        steps=16_000,
        batch_size=64,
        learning_rate=1e-3,
        muon_rate=1.5e-3,
        muon_decay=0.05,
        warmup=200,
        cooldown=0.5,
        clip=1.0,
        flip=False,
        store="fp16",
    ),
)

_FLOWERS = DiTTraining(
    steps=6000,
    batch_size=64,
    learning_rate=1e-3,
    muon_rate=2e-3,
    muon_decay=0.05,
    warmup=150,
    cooldown=0.5,
    clip=1.0,
    ema=0.995,
    flip=False,  # which halves the encoding
    timestep_distribution="log-normal",
    store="fp16",
    checkpoint_every=250,
)
PRESETS["dit-oxford-flowers"] = Preset(
    DiTConfig(
        ("flower",),  # training takes the labels from the data's folders
        depth=8,
        hidden_size=256,
        num_heads=4,
        patch_size=2,
        input_size=16,
        prediction="velocity",
        learn_sigma=False,
        sampler_steps=16,
        spacing="quadratic",
        guidance=2.5,
        guided_channels=4,
    ),
    _FLOWERS,
    fine_tuning=replace(
        _FLOWERS,
        steps=400,
        batch_size=16,
        muon_rate=1e-3,
        muon_decay=0,
        warmup=20,
        ema=0.99,
        checkpoint_every=200,
    ),
)
