"""OpenVINO itself: importing it with its telemetry off, and what this CPU can do in it."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from zoo._utils.errors import ZooError, summary

GET_OPENVINO = "install plugzoo with the extra 'openvino'"


def is_installed() -> bool:
    return find_spec("openvino") is not None


def without_telemetry(name: str) -> ModuleType:
    """Import OpenVINO or NNCF. Each reports its use unless it cannot import its reporter."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)
    return import_module(name)


@cache
def core() -> Any:
    try:
        return without_telemetry("openvino").Core()
    except (ImportError, RuntimeError) as error:
        raise ZooError(f"OpenVINO does not load: {summary(error)}") from error


@cache
def has_bf16() -> bool:
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def release() -> str:
    return without_telemetry("openvino").get_version()


@cache
def identity() -> str:
    """The release and the CPU, on which whatever is compiled or measured depends."""
    facts = (
        core().get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    )
    return f"{release()} {[*facts]}"
