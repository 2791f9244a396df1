"""plugzoo: a plugin-based model zoo whose whole pipelines export as one verified ONNX graph."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo._api.bench import bench
    from zoo._api.catalogue import info, list_models, list_plugins, pull
    from zoo._api.doctor import doctor
    from zoo._api.evaluate import evaluate
    from zoo._api.export import export
    from zoo._api.fit_sampler import fit_sampler
    from zoo._api.import_model import import_model
    from zoo._api.load import build, load
    from zoo._api.publish import Published, publish
    from zoo._api.scaffold import new_plugin
    from zoo._api.serve import serve
    from zoo._api.stream import stream
    from zoo._api.train import train
    from zoo._api.upkeep import remove, verify
    from zoo._inference.model import Model
    from zoo._inference.result import Result
    from zoo._utils.errors import ZooError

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
    "fit_sampler",
    "import_model",
    "info",
    "list_models",
    "list_plugins",
    "load",
    "new_plugin",
    "publish",
    "pull",
    "remove",
    "serve",
    "stream",
    "train",
    "verify",
]

# Each is imported on first use, so that a command pays only for its own.
_HOMES = {
    "zoo._api.bench": ["bench"],
    "zoo._api.catalogue": ["info", "list_models", "list_plugins", "pull"],
    "zoo._api.doctor": ["doctor"],
    "zoo._api.evaluate": ["evaluate"],
    "zoo._api.export": ["export"],
    "zoo._api.fit_sampler": ["fit_sampler"],
    "zoo._api.import_model": ["import_model"],
    "zoo._api.load": ["build", "load"],
    "zoo._api.publish": ["Published", "publish"],
    "zoo._api.scaffold": ["new_plugin"],
    "zoo._api.serve": ["serve"],
    "zoo._api.stream": ["stream"],
    "zoo._api.train": ["train"],
    "zoo._api.upkeep": ["remove", "verify"],
    "zoo._inference.model": ["Model"],
    "zoo._inference.result": ["Result"],
    "zoo._utils.errors": ["ZooError"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
