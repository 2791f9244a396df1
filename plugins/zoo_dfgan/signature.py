"""What a DF-GAN takes and gives. Imports no torch."""

from collections.abc import Mapping

from zoo.plugin import AttentionOutput, ImageOutput, Noise, Option, Signature, TextInput, Value
from zoo_dfgan.config import MAX_TRUNCATION, DFGANConfig

_ACTIVATIONS = 2**21  # floats in a batch's largest tensor


def caption_input(config: DFGANConfig) -> TextInput:
    return TextInput("tokens", "lengths", config.vocabulary, config.max_words, config.ascii_only)


def signature(config: DFGANConfig, chosen: Mapping[str, Value]) -> Signature:
    side = config.image_size
    regions = 8 << max(config.word_attention, default=0)
    maps = AttentionOutput("attention", ("words", regions, regions), over="image")
    truncation = Option(
        "truncation",
        config.truncation,
        "Scales the noise, which is truncated at 2. Less gives more typical pictures.",
        "host",
        minimum=0,
        maximum=MAX_TRUNCATION,
    )
    return Signature(
        input=caption_input(config),
        noise=(Noise("noise", (config.noise_size,), bound=2.0, scale=truncation.name),),
        options=(truncation,),
        outputs=(
            ImageOutput("image", (side, side, 3), source="pixels"),
            *([maps] if config.word_attention else []),
        ),
        max_batch=max(1, _ACTIVATIONS // (side * side * 2 * config.width)),
    )
