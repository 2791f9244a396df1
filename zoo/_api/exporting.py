"""Exporting: what an exporter is asked for, and putting its bundle in place."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from torch import Tensor, nn

from zoo._formats.cards import is_edited
from zoo._formats.folder import CARD, Record, write_assets
from zoo._formats.manifest import MANIFEST, Manifest, read_manifest
from zoo._plugins.discovery import find_format
from zoo._plugins.samples import stock_inputs
from zoo._signature.encoded import Encoded
from zoo._signature.inputs import Label
from zoo._signature.signature import select
from zoo._signature.text import TextInput
from zoo._torch.model import TorchModel
from zoo._torch.program import Program
from zoo._utils.errors import ZooError
from zoo._utils.files import file_names, is_vacant, locked, remove_files, staged_folder
from zoo._utils.progress import log

_SAMPLES = 132


@dataclass(frozen=True)
class ExportJob:
    """`program` is on the CPU, and its signature marks the frozen options.

    `samples` are the tensors of typical inputs, for a lower precision to be measured on. They may
    be private, so a bundle must hold nothing that shows them. It may show `examples`, which the
    plugin made up. Unless the user gave samples, the two are one object.
    """

    program: Program
    record: Record
    weights_sha256: str | None  # None for a model that came from memory
    format: str
    precision: str
    target: str
    samples: Mapping[str, np.ndarray] | None = None
    tolerance: float | None = None  # of a lower precision; None for the exporter's own
    release: Callable[[], object] = lambda: None  # frees the weights, unless they are a caller's
    examples: Mapping[str, np.ndarray] | None = None
    caption: str | None = None  # one that the plugin made up, for a model that takes captions


def _examples(model: TorchModel) -> Mapping[str, np.ndarray] | None:
    """Random labels and words are typical enough. Random pixels are not."""
    kind = model.signature.input
    stock = None if isinstance(kind, Label | TextInput) else stock_inputs(model, _SAMPLES)
    return None if stock is None else Encoded.of(kind, stock).largest_batch(kind)


def _measured_on(model: TorchModel, job: ExportJob, given: Any) -> ExportJob:
    kind, examples = model.signature.input, _examples(model)
    samples = examples if given is None else Encoded.of(kind, given).largest_batch(kind)
    if samples is None and not isinstance(kind, Label | TextInput):
        log.warning("Measuring the precision on noise. Give typical inputs with --sample.")
    return replace(job, samples=samples, examples=examples)


def _program(model: TorchModel, settings: Mapping[str, Any], freeze_all: bool) -> Program:
    signature = select(model.describe, settings)
    values = signature.values(settings)
    options = tuple(
        option.freeze(values[option.name])
        if freeze_all or option.scope == "export" or option.name in settings
        else option
        for option in signature.options
    )
    module = model.module if model.device == "cpu" else copy.deepcopy(model.module).cpu()
    in_float32 = TorchModel(model.blueprint, module)
    return in_float32.runner(msgspec.structs.replace(signature, options=options), values)


def _empty(module: nn.Module) -> None:
    """In place, because PyTorch's caches keep the parameters that it has traced."""
    for tensor in module.state_dict(keep_vars=True).values():
        if isinstance(tensor, Tensor):  # a module's extra state may be anything
            tensor.data = tensor.new_empty(0)


def _bundle_to_replace(folder: Path) -> Manifest | None:
    if is_vacant(folder):
        return None
    try:
        return read_manifest(folder)
    except (ZooError, OSError) as error:
        raise ZooError(
            f"{folder} exists and is not a bundle, so it is left alone. Choose another place."
        ) from error


def export(
    model: TorchModel,
    weights_sha256: str | None,
    folder: Path,
    settings: Mapping[str, Any],
    *,
    format: str,
    precision: str | None,
    target: str | None,
    sample: Any,
    tolerance: float | None,
) -> None:
    plugin, offered = find_format(format)
    if any(map(nn.parameter.is_lazy, model.module.state_dict(keep_vars=True).values())):
        raise ZooError("The model has a lazy layer with no weights yet. Run the model once.")
    precision, target = offered.pair(precision, target)
    exact = precision == "fp32" and tolerance is None
    if exact and sample is not None:
        raise ZooError("Samples are for a lower precision. Choose fp16 or int8, or a tolerance.")
    if tolerance is not None and not (isinstance(tolerance, float) and 0 < tolerance <= 0.5):
        raise ZooError(f"tolerance must be above 0 and at most 0.5, not {tolerance!r}.")
    program = _program(model, settings, offered.freezes)
    blueprint = model.blueprint if weights_sha256 else model.blueprint.derived()
    job = ExportJob(
        program, blueprint.record, weights_sha256, format, precision, target, tolerance=tolerance
    )
    if isinstance(program.signature.input, TextInput):
        job = replace(job, caption=next(iter(stock_inputs(model, 1) or ()), None))
    if not exact:
        job = _measured_on(model, job, sample)
    if weights_sha256:
        job = replace(job, release=lambda: _empty(model.module))
    with locked(folder):
        old = _bundle_to_replace(folder)
        with staged_folder(folder, MANIFEST) as scratch:
            write_assets(scratch, model.blueprint.assets)
            plugin.call("zoo_write_bundle", job=job, folder=scratch)
            written = file_names(scratch)
            if is_edited(folder):
                log.info("Keeping your edited %s", CARD)
                (scratch / CARD).unlink(missing_ok=True)
        # Of the old bundle, only its own files go. Whatever the user put there stays.
        remove_files(folder, set(old.payload if old else ()).difference(written))
