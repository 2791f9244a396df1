"""The released files' names for their weights, as ours."""

import re
from collections.abc import Mapping

from torch import Tensor

Weights = Mapping[str, Tensor]


def _renamed(weights: Weights, rules: Mapping[str, str]) -> dict[str, Tensor]:
    def rename(key: str) -> str:
        for pattern, replacement in rules.items():
            key = re.sub(pattern, replacement, key)
        return key

    return {rename(key): tensor for key, tensor in weights.items()}


def text_encoder(weights: Weights) -> dict[str, Tensor]:
    return _renamed(weights, {r"^encoder\.": "embedding.", r"^rnn\.": "rnn.lstm."})


def image_encoder(weights: Weights) -> dict[str, Tensor]:
    rules = {"^emb_features": "regions", "^emb_cnn_code": "code", "^(Conv2d|Mixed)": r"trunk.\1"}
    return _renamed(weights, rules)


def generator(weights: Weights) -> dict[str, Tensor]:
    rules = {
        "^GBlocks": "blocks",
        r"\.c(\d)\.": r".conv\1.",
        r"\.c_sc\.": ".shortcut.",
        r"affine(\d)\.fc_": r"affines.\1.",
        r"^to_rgb\.1": "to_rgb",
    }
    return _renamed(weights, rules)


def discriminator(weights: Weights) -> dict[str, Tensor]:
    """From `netD` and `netC` together. A block that keeps its width stores an unused shortcut."""
    rules = {
        "^conv_img": "from_rgb",
        "^DBlocks": "blocks",
        r"conv_r\.0": "conv1",
        r"conv_r\.2": "conv2",
        "conv_s": "shortcut",
        "gamma$": "gain",
        r"^joint_conv\.0": "joint",
        r"^joint_conv\.2": "logit",
    }
    ours = _renamed(weights, rules)
    unused = tuple(
        key.removesuffix("weight")
        for key, weight in ours.items()
        if key.endswith("shortcut.weight") and weight.shape[:1] == weight.shape[1:2]
    )
    return {key: weight for key, weight in ours.items() if not key.startswith(unused)}
