"""Timing a model in each back end and precision. Each runs in a new process of its own."""

import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from zoo._api.arguments import Settings, check_counts
from zoo._api.export import export
from zoo._api.load import build, load
from zoo._formats.manifest import is_bundle, read_manifest
from zoo._inference.model import CPUS, Model, parse_device
from zoo._plugins.discovery import presets
from zoo._plugins.samples import stock_inputs
from zoo._signature.encoded import Encoded
from zoo._signature.inputs import BATCH
from zoo._signature.signature import select
from zoo._store.locate import ModelName, locate
from zoo._utils.children import in_new_process
from zoo._utils.errors import ZooError, expected_failures
from zoo._utils.files import home
from zoo._utils.progress import log

Row = dict[str, Any]

_RUNS, _SECONDS = 3, 1.0  # at least as many timed calls, and for as long
_WORDS = 8  # the size of an input's other named axes


def _inputs(model: Model, batch: int) -> Encoded:
    import numpy as np

    kind = model.signature.input
    if stock := stock_inputs(model, batch):
        return Encoded.of(kind, [stock[item % len(stock)] for item in range(batch)])
    tensors = kind.example(
        np.random.RandomState(0), lambda axis: batch if axis == BATCH else _WORDS
    )
    return Encoded(tensors, [""] * batch)


def _peak_megabytes() -> float | None:
    """Linux's count for this process alone: `ru_maxrss` starts at the parent's."""
    with suppress(OSError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
    return None


def _measure(
    folder: str, device: str, threads: int | None, batch: int, options: Row, answer: str
) -> Row:
    """The first process to be given the file `answer` writes it, and the others compare."""
    start = time.perf_counter()
    model = load(folder, device=device, threads=threads)
    loading = time.perf_counter() - start
    inputs = _inputs(model, batch)
    times: list[float] = []
    result = model(inputs, seed=0, **options)
    if model.device not in CPUS:  # the second call records
        model(inputs, seed=0, **options)
    while len(times) < _RUNS or sum(times) < _SECONDS:
        start = time.perf_counter()
        model(inputs, seed=0, **options)
        times.append(time.perf_counter() - start)

    import numpy as np

    from zoo._inference.parity import rms_error

    flat = {name: np.concatenate([np.ravel(item) for item in x]) for name, x in result.items()}
    centred = {name: x - 127.5 if x.dtype == np.uint8 else x for name, x in flat.items()}
    error = None
    if Path(answer).exists():
        error = max(rms_error(centred[name], x) for name, x in np.load(answer).items())
    else:
        np.savez(answer, allow_pickle=False, **centred)
    latency = statistics.median(times)
    in_bundle = "openvino" if model.device == "openvino" else "onnxruntime"
    return {
        "backend": in_bundle if is_bundle(Path(folder)) else "pytorch",
        "device": model.device,
        "load_s": loading,
        "latency_ms": 1000 * latency,
        "items_per_s": batch / latency,
        "peak_mb": _peak_megabytes(),
        "error": error,
    }


def _folder(model: ModelName, scratch: Path) -> Path:
    if model not in presets() or Path(model).is_dir():
        return locate(model).folder()
    from zoo._torch.randomise import randomise

    built = build(str(model), device="cpu")
    randomise(built.module)
    return built.save(scratch / "model")


def _has_gpu() -> bool:
    from zoo._ort.providers import Placement

    return not Placement("cuda").obstacle()


def _rows(
    folder: Path, scratch: Path, precisions: Sequence[str], asked: Row, options: Mapping[str, Any]
) -> Iterator[Row]:
    asked = asked | {"options": options, "answer": str(scratch / "answer.npz")}
    if is_bundle(folder):
        manifest = read_manifest(folder)
        timed = in_new_process(_measure, folder=str(folder), **asked) | {
            "error": manifest.parity.worst
        }
        yield {"precision": manifest.precision, **timed}
        return
    kind = parse_device(asked["device"])[0]
    kind = ("cuda" if _has_gpu() else "cpu") if kind == "auto" else kind
    same = {
        "tensorrt": asked["device"].replace("tensorrt", "cuda"),
        "webgpu": "cpu",
        "openvino": "cpu",
    }
    log.info("Timing PyTorch")
    in_torch = asked | {"device": same.get(kind, asked["device"])}
    yield {
        "precision": "fp32",
        **in_new_process(_measure, folder=str(folder), **in_torch),
    }
    for precision in precisions or ("fp32", "int8" if kind in CPUS else "fp16"):
        row: Row = {
            "backend": "openvino" if kind == "openvino" else "onnxruntime",
            "precision": precision,
        }
        target = kind if kind == "cuda" or (kind in CPUS and precision == "int8") else "portable"
        choices: Row = {"precision": precision, "target": target, "settings": options}
        try:
            bundle = export(folder, scratch / "bundle", **choices)
            log.info("Timing the %s bundle", precision)
            yield row | in_new_process(_measure, folder=str(bundle), **asked)
        except ZooError as error:
            yield row | {"failure": str(error)}


@expected_failures()
def bench(
    model: ModelName,
    *,
    batch: int = 1,
    device: str = "auto",
    threads: int | None = None,
    precisions: Sequence[str] = (),
    settings: Settings = None,
) -> list[Row]:
    """Time a model, or a preset with random weights, in PyTorch and as bundles; or one bundle.

    A row has `backend`, `precision`, `device`, `load_s`, `latency_ms`, `items_per_s`, `peak_mb` and
    `error`, or else a `failure`.

    Args:
        model: A name, a folder or a preset.
        batch: Items in each call.
        device: As for `load`.
        threads: CPU threads.
        precisions: Those to export. By default, fp32 and the one that suits the device.
        settings: The model's options.

    Example:
        rows = zoo.bench("dit-fashion", batch=8, precisions=["int8"])
    """
    check_counts(batch=batch, threads=threads)
    parse_device(device)
    home().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="bench-", dir=home()) as name:  # /tmp may be small, or memory
        folder = _folder(model, Path(name))
        options = select(locate(folder).outline()[1], settings or {}).check(settings or {})
        asked = {"device": device, "threads": threads, "batch": batch}
        return list(_rows(folder, Path(name), precisions, asked, options))
