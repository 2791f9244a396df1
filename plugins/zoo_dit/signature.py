"""What a DiT takes and gives. Imports no torch."""

from collections.abc import Mapping
from typing import get_args

from zoo.plugin import ArrayOutput, ImageOutput, Label, Noise, Option, Signature, Value, ZooError
from zoo_dit.config import DiTConfig, Sampler, Spacing

FITTED = "fitted"

_QUICKEST = " Or the few steps that were fitted to this model."
_TABLE = 2**27  # floats in a batch's shifts, scales and gates, which are kept for all its steps
_USUAL = {
    "dpmpp": (20, "trailing"),
    "unipc": (20, "trailing"),
    "ddim": (50, "spread"),
    "ddpm": (250, "spread"),
}
_INTERVAL = (
    ("guided_from", 0.0, "Steps below this share of the timesteps take one unguided pass."),
    ("guided_to", 1.0, "So do steps above this share."),
)


def _guidance(config: DiTConfig) -> Option:
    if not config.null_class:
        text = "This model was trained without label dropout, so it cannot be guided."
        return Option("guidance", 1.0, text, minimum=1, maximum=1)
    return Option(
        "guidance",
        float(config.guidance),
        "Classifier-free guidance: higher is truer to the class and less varied; 1 is none.",
        minimum=0,
        maximum=100,
        probes=(2.5, 1.0),
    )


def _options(config: DiTConfig, sampler: str) -> tuple[Option, ...]:
    fitted = len(config.fitted_steps) if sampler == FITTED else None
    steps, spacing = (fitted, FITTED) if fitted else _USUAL[sampler]
    more = (FITTED,) if config.fitted_steps else ()
    if sampler == config.sampler:
        steps, spacing = config.sampler_steps or steps, config.spacing or spacing
    total, channels = config.timesteps, config.in_channels
    return (
        Option(
            "steps",
            min(steps, total),
            "Denoising steps. The default depends on the sampler.",
            minimum=fitted or 2,
            maximum=fitted or total,
            probes=None if fitted else (4, 3),
        ),
        _guidance(config),
        Option(
            "sampler",
            config.sampler,
            "DPM-Solver++, UniPC, DDIM or ancestral sampling." + (_QUICKEST if more else ""),
            "export",
            choices=(*get_args(Sampler), *more),
        ),
        Option(
            "spacing",
            spacing,
            "Which timesteps are visited. The default depends on the sampler.",
            "export",
            choices=(*get_args(Spacing), *more),
        ),
        Option("eta", 0.0, "Fresh noise in each DDIM step.", "export", minimum=0, maximum=1),
        Option(
            "guided_channels",
            min(config.guided_channels, channels),
            "How many channels get guidance.",
            "export",
            minimum=1,
            maximum=channels,
        ),
        *(
            Option(name, default, text, "export", minimum=0, maximum=1)
            for name, default, text in _INTERVAL
        ),
    )


def signature(config: DiTConfig, chosen: Mapping[str, Value]) -> Signature:
    sampler = str(chosen.get("sampler", config.sampler))
    if chosen.get("eta") and sampler != "ddim":
        raise ZooError(f"eta belongs to the ddim sampler, not to {sampler}.")
    if "spacing" in chosen and (chosen["spacing"] == FITTED) != (sampler == FITTED):
        raise ZooError("The fitted sampler has its own timesteps, which suit no other sampler.")
    if float(chosen.get("guided_from", 0)) > float(chosen.get("guided_to", 1)):
        raise ZooError("guided_from cannot be above guided_to.")
    noise = [Noise("noise", config.latent_shape)]
    if sampler == "ddpm" or chosen.get("eta"):
        noise.append(Noise("step_noise", ("steps", *config.latent_shape)))
    side = config.image_size
    source = "pixels" if config.vae else "latents"
    return Signature(
        input=Label("labels", config.labels),
        noise=tuple(noise),
        options=_options(config, sampler),
        outputs=(
            ImageOutput("image", (side, side, config.image_channels), source),
            ArrayOutput("latents", config.latent_shape),
        ),
        max_batch=max(1, min(32, 2**19 // side**2)),  # the decoder's memory goes with the pixels
        max_item_steps=max(1, _TABLE // (6 * config.depth * config.hidden_size)),
    )
