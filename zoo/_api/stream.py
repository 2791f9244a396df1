"""Many items into a folder, a file each: in bounded memory, shared among processes, resumable."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from zoo._api.arguments import MAX_COUNT, PathName, Settings
from zoo._api.load import load
from zoo._api.running import checked_run
from zoo._formats.folder import CONFIG, WEIGHTS
from zoo._formats.manifest import MANIFEST, is_bundle
from zoo._inference.destinations import RECORD, first_free, item_name
from zoo._inference.items import Items
from zoo._inference.model import Model, check_seed
from zoo._inference.resuming import Run
from zoo._signature.signature import Signature
from zoo._store.locate import ModelName
from zoo._utils import schema
from zoo._utils.errors import ZooError, expected_failures
from zoo._utils.files import cores, locked, sha256, staged_file
from zoo._utils.launcher import launched_place
from zoo._utils.progress import log, progress

FORMAT_VERSION = 2  # the results of version 1 have no stamps

_BATCHES = 4  # for each core, in a chunk


class _Record(msgspec.Struct, frozen=True):
    """All that decides what a folder's files hold."""

    format_version: int
    model: str  # these two are hashes
    inputs: str
    seed: int
    options: dict[str, Any]
    drawing: dict[str, Any]


def chunks(model: Model, numbers: Sequence[int]) -> Iterator[Sequence[int]]:
    """The numbers of a few batches of items at a time."""
    size = (model.max_batch or model.signature.max_batch) * _BATCHES * min(cores(), 8)
    with progress("Items", len(numbers), "item") as bar:
        for start in range(0, len(numbers), size):
            yield (chunk := numbers[start : start + size])
            bar.update(len(chunk))


def _agreed(folder: Path, wanted: _Record, any_seed: bool) -> _Record:
    """The folder's record. The first process writes it, and every later one must match it."""
    with locked(folder):
        if not (path := folder / RECORD).exists():
            if first_free(folder):
                raise ZooError(
                    f"{folder} holds numbered files of another run. Choose a new folder."
                )
            with staged_file(path) as scratch:
                schema.write(scratch, wanted)
        found = schema.read(path, _Record, FORMAT_VERSION)
    names = [name for name in found.__struct_fields__[1:] if not (name == "seed" and any_seed)]
    if changed := [name for name in names if getattr(found, name) != getattr(wanted, name)]:
        raise ZooError(
            f"{folder} holds a run with other {', '.join(changed)}. "
            "Repeat its command to finish it, or choose a new folder."
        )
    return found


def _model_digest(folder: Path, signature: Signature) -> str:
    names = [MANIFEST] if is_bundle(folder) else [CONFIG, WEIGHTS, *signature.input.assets]
    return hashlib.sha256("".join(sha256(folder / name) for name in names).encode()).hexdigest()


@expected_failures()
def stream(
    model: ModelName,
    inputs: Any,
    output: PathName,
    *,
    count: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    precision: str | None = None,
    threads: int | None = None,
    zoom: int = 1,
    attention: bool = False,
    outputs: Sequence[str] | None = None,
    settings: Settings = None,
) -> Path:
    """Write many items to a folder, as 000000.png and so on.

    Results that are there are kept, unless their input has changed, so the same call finishes a
    stopped one. Under torchrun or accelerate, each process writes its share.

    Args:
        model: A registry name, `hf:OWNER/REPO[@REVISION]`, or a folder.
        inputs: As for a call of the model.
        output: The folder.
        count: Go round the inputs for this many items.
        seed: By default, the stopped run's, or a new one.
        device: As for `load`.
        precision: As for `load`.
        threads: CPU threads.
        zoom: Enlarge the pixels.
        attention: Draw each word's map too.
        outputs: Only these results.
        settings: The model's options.

    Example:
        zoo.stream("dit-fashion", ["bag", "coat"], "samples", count=4, seed=0)
    """
    if count is not None and not (isinstance(count, int) and 1 <= count <= MAX_COUNT):
        raise ZooError(f"count must be a whole number from 1 to {MAX_COUNT:,}, not {count!r}.")
    asked = checked_run(model, settings or {}, zoom, attention, outputs)
    folder = Path(output).expanduser()
    signature, options = asked.signature, asked.options
    items = Items.of(signature.input, inputs)
    place = launched_place()
    shared = max(1, cores() // place.local_processes) if place.local_processes > 1 else None
    loaded = load(model, device=device, precision=precision, threads=threads or shared)
    drawing: dict[str, Any] = {"zoom": zoom, "attention": attention}
    if outputs:
        drawing["outputs"] = [each.name for each in signature.outputs]
    digests = _model_digest(asked.located.folder(), signature), items.digest
    wanted = _Record(FORMAT_VERSION, *digests, check_seed(seed), options, drawing)
    record = _agreed(folder, wanted, any_seed=seed is None)
    run = Run(folder, signature, items, msgspec.json.encode(record), record.format_version == 1)

    own = range(place.rank, count or len(items), place.processes)
    with locked(folder / item_name(place.rank), wait=False):  # the share that starts with this item
        left = run.remaining(own)
        if len(left) < len(own):
            log.info("%d of %d items are there already", len(own) - len(left), len(own))
        for numbers in chunks(loaded, left):
            stamps = [run.stamp(number) for number in numbers]  # first, lest a file change after
            result = loaded(items.take(numbers), seed=record.seed, **asked.keywords)
            for index, (number, stamp) in enumerate(zip(numbers, stamps, strict=True)):
                result.save_item(index, folder / item_name(number), zoom, attention, stamp)
    log.info("Ran on %s with --seed %d.", loaded.device, record.seed)
    return folder
