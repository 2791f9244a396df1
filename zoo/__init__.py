"""plugzoo: a plugin-based model zoo whose whole pipelines export as one verified ONNX graph."""

import os
from typing import TYPE_CHECKING, Any

from zoo._api import build, evaluate, export, import_model, load, train
from zoo._bench import bench
from zoo._catalogue import info, list_models, list_plugins, pull
from zoo._doctor import doctor
from zoo._errors import ZooError
from zoo._model import Model
from zoo._publish import Published, publish
from zoo._scaffold import new_plugin
from zoo._streaming import stream
from zoo._upkeep import remove, verify

if TYPE_CHECKING:
    from zoo._result import Result

# ONNX Runtime reads this once, as it starts; its API for the same can come too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Model",
    "Published",
    "Result",
    "ZooError",
    "bench",
    "build",
    "doctor",
    "evaluate",
    "export",
    "import_model",
    "info",
    "list_models",
    "list_plugins",
    "load",
    "new_plugin",
    "publish",
    "pull",
    "remove",
    "stream",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name == "Result":  # it needs NumPy, which would double the time of `zoo list`
        from zoo._result import Result

        return Result
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
