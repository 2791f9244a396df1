"""What this machine can run bundles on, and how to get the rest."""

from importlib.metadata import packages_distributions, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from zoo._utils.children import in_new_process
from zoo._utils.errors import ZooError, summary

type Check = dict[str, Any]

# An ONNX model of one node, y = Relu(x), for one float.
_RELU = bytes.fromhex(
    "080a3a3b0a140a01781201791a062f646174612f220452656c751201675a0f0a0178"
    "120a0a08080112040a020801620f0a0179120a0a08080112040a02080142021012"
)


def _check(name: str, found: str, fix: str | None = None) -> Check:
    return {"name": name, "ok": fix is None, "found": found, "fix": fix}


def _wheels() -> Check:
    """The runtime's wheels share one folder, so a second one breaks the first."""
    names = sorted(set(packages_distributions().get("onnxruntime", [])))
    found = ", ".join(f"{name} {version(name)}" for name in names) or "not installed"
    try:
        from onnxruntime import InferenceSession  # noqa: F401
    except ImportError as error:
        found += f"; {summary(error)}"
    else:
        if len(names) < 2:
            return _check("onnxruntime", found)
    removal = f"pip uninstall {' '.join(names)} && " if names else ""
    fix = f"{removal}pip install 'onnxruntime-gpu[cuda,cudnn]'; or for a CPU, onnxruntime"
    return _check("onnxruntime", found, fix)


def _run_test_graph(kind: str) -> None:
    import numpy as np

    from zoo._ort.providers import Placement
    from zoo._ort.sessions import Session

    (placement := Placement(kind)).obstacle()  # which loads its libraries
    with TemporaryDirectory() as folder:
        (model := Path(folder, "test.onnx")).write_bytes(_RELU)
        Session(model, placement)({"x": np.ones(1, np.float32)})


def _provider(kind: str) -> Check:
    from zoo._ort.providers import Placement

    if obstacle := Placement(kind).obstacle():
        return _check(kind, obstacle.cause, obstacle.fix)
    try:
        in_new_process(_run_test_graph, kind=kind)
    except ZooError as error:
        return _check(kind, str(error), "check that the driver and the libraries suit each other")
    return _check(kind, "runs a test graph")


def _describe_openvino() -> str:
    from zoo._openvino import engine

    return f"{engine.release()}; this CPU has {'bf16' if engine.has_bf16() else 'no bf16'}"


def _openvino() -> Check:
    from zoo._openvino.engine import GET_OPENVINO, is_installed

    try:
        if is_installed():
            return _check("openvino", in_new_process(_describe_openvino))
        return _check("openvino", "not installed", GET_OPENVINO)
    except ZooError as error:
        return _check("openvino", str(error), GET_OPENVINO)


def _describe_torch() -> str:
    import torch

    return f"{torch.__version__}, which sees {torch.cuda.device_count()} GPUs"


def _torch() -> Check:
    try:
        return _check("torch", in_new_process(_describe_torch))
    except ZooError as error:
        return _check("torch", str(error), "pip install torch; bundles run without it")


def doctor() -> list[Check]:
    """Try the runtime, the driver, the libraries and each device.

    Each check has a `name`, `ok`, what was `found`, and any `fix`. The first is the runtime's.

    Example:
        fixes = [check["fix"] for check in zoo.doctor() if not check["ok"]]
    """
    if not (wheels := _wheels())["ok"]:
        return [wheels]
    from zoo._ort.providers import PROVIDERS, driver, driver_obstacle, library_obstacle

    gpus = "sees {} GPUs, and serves CUDA {:.1f}".format(*(driver() or (0, 0)))
    parts = [
        ("NVIDIA driver", gpus, driver_obstacle()),
        ("CUDA libraries", "load", library_obstacle("cuda")),
        ("TensorRT libraries", "load", library_obstacle("tensorrt")),
    ]
    checks = [_check(name, *((o.cause, o.fix) if o else (fine,))) for name, fine, o in parts]
    return [wheels, *checks, *map(_provider, PROVIDERS), _openvino(), _torch()]
