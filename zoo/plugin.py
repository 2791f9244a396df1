"""The API for plugins and exporters. Names that need torch or ONNX Runtime load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from zoo import _card as card
from zoo._architecture import Architecture, Format, Imported, Preset, Training
from zoo._errors import ZooError, summary
from zoo._files import FileInfo, describe_files
from zoo._folder import CARD
from zoo._hookspecs import hookimpl
from zoo._inputs import BATCH, ArrayInput, Label, Noise, TensorSpec
from zoo._manifest import PIPELINE, Manifest, Parity, ParityCase, stage_file
from zoo._options import Option, Value
from zoo._outputs import ArrayOutput, ImageOutput
from zoo._progress import log, progress
from zoo._schema import typed
from zoo._signature import STEP, Signature
from zoo._sources import fetch
from zoo._wiring import Wiring

if TYPE_CHECKING:
    from zoo._bundle_model import StageRunner
    from zoo._export import ExportJob
    from zoo._program import Program, Stage
    from zoo._sessions import Placement, Session
    from zoo._training.data import labelled_pictures
    from zoo._training.recipe import Batch, Objective, Recipe
    from zoo._weights import fill, load_weights, read_checkpoint, state_dict

__all__ = [
    "BATCH", "CARD", "PIPELINE", "STEP", "Architecture", "ArrayInput", "ArrayOutput", "Batch",
    "ExportJob", "FileInfo", "Format", "ImageOutput", "Imported", "Label", "Manifest", "Noise",
    "Objective", "Option", "Parity", "ParityCase", "Placement", "Preset", "Program", "Recipe",
    "Session", "Signature", "Stage", "StageRunner", "TensorSpec", "Training", "Value", "Wiring",
    "ZooError", "card", "describe_files", "fetch", "fill", "hookimpl", "labelled_pictures",
    "load_weights", "log", "progress", "read_checkpoint", "stage_file", "state_dict", "summary",
    "typed",
]  # fmt: skip

_LAZY = {
    "zoo._bundle_model": ["StageRunner"],
    "zoo._export": ["ExportJob"],
    "zoo._program": ["Program", "Stage"],
    "zoo._sessions": ["Placement", "Session"],
    "zoo._training.data": ["labelled_pictures"],
    "zoo._training.recipe": ["Batch", "Objective", "Recipe"],
    "zoo._weights": ["fill", "load_weights", "read_checkpoint", "state_dict"],
}


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
