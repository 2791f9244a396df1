"""What a `zoo_write_bundle` is given, and what it needs to write and verify a bundle."""

from zoo._api.exporting import ExportJob
from zoo._formats import cards as card
from zoo._formats.folder import CARD
from zoo._formats.manifest import DATA_NODE, PIPELINE, Manifest, Parity, ParityCase, stage_file
from zoo._inference.parity import parity_errors, require_finite, rms_error
from zoo._openvino.engine import without_telemetry
from zoo._ort.providers import Placement
from zoo._ort.runners import StageRunner
from zoo._ort.sessions import Session
from zoo._signature.inputs import BATCH, TensorSpec
from zoo._signature.signature import STEP
from zoo._signature.stages import StageSpec, execute
from zoo._torch.layers import LSTM_OP, PER_SAMPLE_CONV_OP
from zoo._torch.program import Program
from zoo._utils.files import describe_files, file_names

__all__ = [
    "BATCH",
    "CARD",
    "DATA_NODE",
    "LSTM_OP",
    "PER_SAMPLE_CONV_OP",
    "PIPELINE",
    "STEP",
    "ExportJob",
    "Manifest",
    "Parity",
    "ParityCase",
    "Placement",
    "Program",
    "Session",
    "StageRunner",
    "StageSpec",
    "TensorSpec",
    "card",
    "describe_files",
    "execute",
    "file_names",
    "parity_errors",
    "require_finite",
    "rms_error",
    "stage_file",
    "without_telemetry",
]
