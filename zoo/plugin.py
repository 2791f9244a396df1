"""The API for plugins and exporters. Names that need torch or ONNX Runtime load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zoo._architecture import Architecture, Format, Imported, Preset, Training
from zoo._errors import ZooError, summary
from zoo._files import FileInfo
from zoo._hookspecs import hookimpl
from zoo._inputs import BATCH, ArrayInput, Label, Noise, TensorSpec
from zoo._options import Option, Value
from zoo._outputs import ArrayOutput, ImageOutput
from zoo._progress import log
from zoo._schema import typed
from zoo._signature import STEP, Signature
from zoo._wiring import Wiring

if TYPE_CHECKING:
    from zoo._program import Program, Stage
    from zoo._training.data import labelled_pictures
    from zoo._training.recipe import Batch, Objective, Recipe
    from zoo._weights import fill, load_weights, read_checkpoint, state_dict

_LAZY = {
    "zoo._program": ["Program", "Stage"],
    "zoo._training.data": ["labelled_pictures"],
    "zoo._training.recipe": ["Batch", "Objective", "Recipe"],
    "zoo._weights": ["fill", "load_weights", "read_checkpoint", "state_dict"],
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
