"""`zoo export`. It imports torch only when it is called."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from zoo._api.arguments import PathName, Settings, absolute_path
from zoo._formats.folder import WEIGHTS
from zoo._inference.model import Model
from zoo._store.locate import ModelName, model_folder
from zoo._utils.errors import ZooError, expected_failures
from zoo._utils.files import sha256


@expected_failures()
def export(
    model: ModelName | Model,
    output: PathName,
    *,
    settings: Settings = None,
    format: str = "onnx",
    precision: str | None = None,
    target: str | None = None,
    sample: Any = None,
    tolerance: float | None = None,
) -> Path:
    """Write a bundle, verified against PyTorch, or fail and leave none.

    Args:
        model: A name or a folder, or a loaded model.
        output: A new or empty folder, or an earlier bundle to replace.
        settings: Options to fix at these values.
        format: `onnx`, `triton`, or a plugin's.
        precision: `fp32`, `fp16` or `int8`. The default is fp32, or fp16 for `cuda`.
        target: `portable`, `cpu`, `openvino` or `cuda`. By default portable, or `cpu` for int8.
        sample: Typical inputs, to measure a lower precision on. The bundle keeps no copy.
        tolerance: The error that a lower precision may have. With fp32, that is a runtime's bf16.

    Example:
        zoo.export("dit-fashion", "bundle", settings={"steps": 8})
    """
    folder = None if isinstance(model, Model) else model_folder(model, "export")
    from zoo._api import exporting
    from zoo._torch.model import TorchModel

    loaded = TorchModel.load(folder, "cpu") if folder else model
    if not isinstance(loaded, TorchModel):
        raise ZooError("This model is a bundle already.")
    digest = sha256(folder / WEIGHTS) if folder else None
    choices: dict[str, Any] = {"format": format, "precision": precision, "target": target}
    choices |= {"sample": sample, "tolerance": tolerance}
    exporting.export(loaded, digest, absolute_path(output), settings or {}, **choices)
    return Path(output).expanduser()
