"""Layers in 8-bit integers for OpenVINO, by its own NNCF. Their ranges are set at export."""

import logging
import warnings
from collections.abc import Collection, Sequence
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import onnx_ir as ir

from zoo.plugin import ZooError
from zoo.plugin.exporter import without_telemetry
from zoo_onnx.cases import Arrays


def library() -> Any:
    try:
        return without_telemetry("nncf")
    except ImportError as error:
        raise ZooError(
            "The target openvino needs NNCF: install plugzoo with the extra 'openvino'."
        ) from error


def lower(model: ir.Model, chosen: Collection[str], runs: Sequence[Arrays], weights: Path) -> None:
    """`runs` are the stage's inputs on the samples. Its data file is in the folder `weights`."""
    others = [str(node.name) for node in model.graph if node.name not in chosen]
    if len(others) == len(model.graph):
        return
    nncf = library()
    nncf.set_log_level(logging.ERROR)
    names = [value.name for value in model.graph.inputs]
    settings = nncf.AdvancedQuantizationParameters(
        overflow_fix=nncf.OverflowFix.ENABLE,  # or a CPU without VNNI saturates
        disable_bias_correction=True,  # which would keep a figure of the samples for each channel
        backend_params={"external_data_dir": str(weights.absolute())},
    )
    with redirect_stdout(StringIO()), warnings.catch_warnings(action="ignore"):
        lowered = nncf.quantize(
            ir.to_proto(model),
            nncf.Dataset([dict(zip(names, run.values(), strict=True)) for run in runs]),
            preset=nncf.QuantizationPreset.MIXED,
            subset_size=len(runs),
            ignored_scope=nncf.Scope(names=others, validate=False),
            advanced_parameters=settings,
        )
    model.graph = ir.from_proto(lowered).graph
