"""A bundle's `manifest.json`: all that running it takes, with no plugin."""

import hashlib
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import msgspec
from msgspec import Struct

from zoo._formats.folder import CARD, About, Record, read_record
from zoo._signature.options import Value
from zoo._signature.signature import Signature
from zoo._signature.stages import StageSpec, check_stages
from zoo._utils import schema
from zoo._utils.errors import ZooError
from zoo._utils.files import FileInfo, FileName, fault

MANIFEST = "manifest.json"
PIPELINE = "model.onnx"
FORMAT_VERSION = 4  # earlier versions lack only keys whose defaults describe them
DATA_NODE = "/data/"  # in the name of each node that computes floats from the items' own

Measure = Literal["peak", "rms"]


def stage_file(stage: StageSpec, for_cpu: bool = False) -> str:
    """The name of a stage's graph in a bundle, or of its twin for ONNX Runtime's CPU provider."""
    return f"stage-{stage.name}{'.cpu' if for_cpu else ''}.onnx"


class ParityCase(Struct, frozen=True):
    """One comparison with PyTorch. `errors` has the worst of each graph form, by output."""

    axes: dict[str, int]
    options: dict[str, Value]
    errors: dict[str, float]


class Parity(Struct, frozen=True):
    """An error is the difference from PyTorch over PyTorch's own result, by `measure`.

    "peak" is the largest magnitude, item by item; "rms" the root mean square of a whole output.
    """

    provider: str
    tolerance: float
    cases: list[ParityCase]
    measure: Measure = "peak"

    @property
    def worst(self) -> float:
        return max((error for case in self.cases for error in case.errors.values()), default=0)


class Manifest(About, frozen=True, kw_only=True):
    """The content of `manifest.json`, which the manual's page on formats explains."""

    format_version: int = FORMAT_VERSION
    format: str
    precision: str
    reduced_share: float | None = None  # of the layers' work, which has that precision
    target: str
    opset: int
    ir_version: int
    signature: Signature
    stages: tuple[StageSpec, ...]
    cpu_twins: tuple[str, ...] = ()  # the stages that have one
    graphs: str = "."  # the folder of the ONNX files
    files: dict[FileName, FileInfo]
    parity: Parity
    known_answer: FileName  # an .npz of made-up inputs, and the tensors that PyTorch computed
    known_answer_tolerance: float | None = None  # where it is not that of `parity`
    source: dict[str, Any]
    tools: dict[str, str]

    def __post_init__(self) -> None:
        check_stages(self.signature, self.stages)
        twins = (stage_file(stage, stage.name in self.cpu_twins) for stage in self.stages)
        names = PIPELINE, *map(stage_file, self.stages), *twins
        graphs = [PurePosixPath(self.graphs, name) for name in names]
        needed = {self.known_answer, *map(str, graphs), *self.signature.input.assets}
        if unlisted := needed - set(self.files):
            raise ValueError(f"files lacks {min(unlisted)}")

    @property
    def payload(self) -> dict[str, FileInfo]:
        """The files that must not change: all but the card, which is the user's to edit."""
        return {name: info for name, info in self.files.items() if name != CARD}

    @property
    def digest(self) -> str:
        """A name for what runtimes build from these files."""
        return hashlib.sha256(msgspec.json.encode(self.payload)).hexdigest()

    @property
    def may_hold_a_sample(self) -> bool:
        """Before version 3, the known answer of a lower precision was one of its samples."""
        return self.format_version < 3 and self.precision != "fp32"

    def write(self, folder: Path) -> None:
        schema.write(folder / MANIFEST, self)


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def read_manifest(folder: Path) -> Manifest:
    return schema.read(folder / MANIFEST, Manifest, FORMAT_VERSION)


def verified_manifest(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if problem := fault(folder, manifest.payload):
        raise ZooError(f"The bundle {folder} is damaged: {problem}. Copy or export it again.")
    return manifest


def read_about(folder: Path) -> Manifest | Record:
    """A bundle's manifest, or a model folder's record."""
    return read_manifest(folder) if is_bundle(folder) else read_record(folder)
