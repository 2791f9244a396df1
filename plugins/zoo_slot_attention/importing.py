"""Importing the authors' TensorFlow checkpoints, of object discovery and of set prediction."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from zoo.plugin import Imported, ZooError, typed
from zoo_slot_attention.config import SlotConfig
from zoo_slot_attention.presets import CLEVR_DISCOVERY, CLEVR_SET
from zoo_slot_attention.tensorflow_files import index_file, read_tensors

_VARIABLE = re.compile(r"network/layer_with_weights-0/([\w/-]+)/\.ATTRIBUTES/VARIABLE_VALUE")
_LEAVES = {"kernel": "weight", "gamma": "weight", "beta": "bias"}
_LAYERS = {
    "encoder_cnn": "encoder.convs",
    "encoder_pos": "encoder.position",
    "layer_norm": "encoder.norm",
    "mlp": "encoder.mlp",
    "decoder_pos": "decoder.position",
    "decoder_cnn": "decoder.convs",
    "mlp_classifier": "classifier",
}
_WHOLE = {
    "slot_attention.slots_mu": "slot_attention.mean",
    "slot_attention.slots_log_sigma": "slot_attention.log_spread",
    "slot_attention.gru.weight": "slot_attention.gru.weight_ih",
    "slot_attention.gru.recurrent_kernel": "slot_attention.gru.weight_hh",
}


def _rename(path: str) -> str:
    spacing = 2 if "mlp" in path else 1  # an MLP's ReLUs are numbered too
    path = re.sub(r"layer_with_weights-(\d+)", lambda found: str(spacing * int(found[1])), path)
    first, *others = path.split("/")
    key = ".".join([_LAYERS.get(first, first), *(_LEAVES.get(part, part) for part in others)])
    return _WHOLE.get(key, key)


def _convert(key: str, array: np.ndarray, config: SlotConfig) -> dict[str, np.ndarray]:
    if ".gru." in key:
        z, r, n = np.split(array, 3, axis=-1)
        array = np.concatenate([r, z, n], axis=-1)
        if key.endswith("bias"):
            return dict(zip((f"{key}_ih", f"{key}_hh"), array, strict=True))
    if array.ndim == 2:
        array = array.T
    elif array.ndim == 4:
        array = array.transpose(3, 2, 0, 1)
    if layer := re.fullmatch(r"decoder\.convs\.(\d+)\.(\w+)", key):
        if array.ndim == 4 and int(layer[1]) >= config.doublings:  # transposed, of stride 1
            array = array.swapaxes(0, 1)[:, :, ::-1, ::-1]
        if int(layer[1]) == config.decoder_depth:
            key = f"decoder.head.{layer[2]}"
    return {key: array}


def import_files(paths: Sequence[Path], settings: Mapping[str, Any]) -> Imported:
    index, *others = {index_file(path) for path in paths}
    if others:
        raise ZooError("These paths are of several checkpoints. Import one at a time.")
    variables = read_tensors(index, _VARIABLE.fullmatch)
    arrays = {_rename(_VARIABLE.sub(r"\1", name)): array for name, array in variables.items()}
    if "slot_attention.mean" not in arrays:
        raise ZooError(f"{index} is not a checkpoint of the authors' Slot Attention.")
    known = CLEVR_SET if "classifier.0.weight" in arrays else CLEVR_DISCOVERY
    config = typed(SlotConfig, msgspec.to_builtins(known) | dict(settings))
    try:
        parts = [_convert(key, array, config) for key, array in arrays.items()]
    except ValueError as error:
        raise ZooError(f"The GRU in {index} is not the authors': {error}.") from error
    return Imported(config, {k: torch.tensor(a.copy()) for part in parts for k, a in part.items()})
