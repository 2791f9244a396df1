"""ONNX Runtime sessions on the device that was asked for, and never silently on another."""

import ctypes
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnxruntime

from zoo._errors import ZooError, summary
from zoo._model import parse_device
from zoo._progress import log

_CUDA = "CUDAExecutionProvider"
_FATAL_ONLY = 4  # failures reach the caller as exceptions, so the runtime's log would repeat them

# Importing `zoo` sets ORT_DISABLE_TELEMETRY. This covers a runtime that was imported earlier.
onnxruntime.disable_telemetry_events()


def _why_no_cuda(index: int) -> str | None:
    """The runtime lists CUDA even where there is no driver, so ask the driver."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "this ONNX Runtime has no CUDA provider; replace it with onnxruntime-gpu"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "no NVIDIA driver is installed"
    count = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or index >= count.value:
        return f"the NVIDIA driver sees {count.value} GPUs"
    return None


@dataclass(frozen=True)
class Placement:
    """Where and how sessions run. `gpu` is None for the CPU."""

    gpu: int | None = None
    threads: int | None = None
    provider_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def device(self) -> str:
        return "cpu" if self.gpu is None else f"cuda:{self.gpu}"

    @property
    def provider(self) -> str:
        return "CPUExecutionProvider" if self.gpu is None else _CUDA


class Session:
    """One ONNX file, loaded."""

    def __init__(self, path: Path, placement: Placement) -> None:
        self.name = path.name
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL_ONLY
        options.intra_op_num_threads = placement.threads or 0
        # Each stage has its own threads. Spinning after a run would starve the next stage's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # TF32 is on by default, and would cost float32 graphs their precision.
        settings = {} if placement.gpu is None else {"device_id": placement.gpu, "use_tf32": 0}
        provider = (placement.provider, settings | dict(placement.provider_options))
        try:
            self._session = onnxruntime.InferenceSession(
                path, options, [provider], enable_fallback=0
            )
        except Exception as error:  # the runtime's exceptions share no base class
            raise ZooError(f"Cannot load {path} on {placement.device}: {summary(error)}") from error
        if placement.provider not in self._session.get_providers():
            raise ZooError(
                f"Cannot run on {placement.device}: the CUDA libraries did not load. "
                "Install them with: pip install 'onnxruntime-gpu[cuda,cudnn]'"
            )
        self.inputs = [value.name for value in self._session.get_inputs()]
        self.outputs = [value.name for value in self._session.get_outputs()]
        self._run_options = onnxruntime.RunOptions()
        self._run_options.log_severity_level = _FATAL_ONLY

    def __call__(self, feeds: Mapping[str, Any]) -> list[Any]:
        """Every output, in order. Feeds that the graph does not take are ignored."""
        try:
            taken = {name: feeds[name] for name in self.inputs}
            return list(self._session.run(self.outputs, taken, self._run_options))
        except Exception as error:
            raise ZooError(f"ONNX Runtime failed in {self.name}: {summary(error)}") from error


def open_sessions(
    paths: Sequence[Path], device: str, threads: int | None, provider_options: Mapping[str, Any]
) -> tuple[Placement, list[Session]]:
    kind, index = parse_device(device)
    if kind != "cpu":
        try:
            if obstacle := _why_no_cuda(index):
                raise ZooError(f"Cannot run on {device}: {obstacle}.")
            onnxruntime.preload_dlls()
            placement = Placement(index, threads, provider_options)
            return placement, [Session(path, placement) for path in paths]
        except ZooError as error:
            if kind != "auto":
                raise
            if not obstacle:  # there is a GPU, so its owner will want to know
                log.warning("Using the CPU. %s", error)
    placement = Placement(None, threads, provider_options)
    return placement, [Session(path, placement) for path in paths]
