"""What `zoo run` does, once its arguments are parsed."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import zoo
from zoo._cli.printing import print_json, printable
from zoo._errors import ZooError, expected_failures
from zoo._items import Items, read_inputs
from zoo._locate import locate
from zoo._model import check_seed
from zoo._progress import log
from zoo._signature import Signature, select
from zoo._streaming import launcher, results
from zoo._text import TextInput

_MOST_IN_A_FILE = 10_000


def _unused_name(model: str, suffix: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", os.path.basename(os.path.abspath(model)))
    names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _describe(found: dict[str, Any]) -> str:
    """An object or a class, in a line."""
    words = [f"{name} {value}" for name, value in found.items() if isinstance(value, str | int)]
    words += [f"{name} {value:.2f}" for name, value in found.get("position", {}).items()]
    return f"  {printable(', '.join(words))}, confidence {found['confidence']:.2f}"


def _report(result: "zoo.Result", saved: Path | None, as_json: bool) -> list[dict[str, Any]]:
    """Print the findings; or with `as_json`, return them."""
    findings, shared = result.findings, {"output": saved and str(saved), "seed": result.seed}
    for key, lists in () if as_json else findings.items():
        for name, found in zip(result.inputs, lists, strict=True):
            count = f": {len(found)} found" if key == "objects" else ""
            click.echo("\n".join([printable(name) + count, *map(_describe, found)]))
    return [
        {"input": name, **shared, **{key: lists[index] for key, lists in findings.items()}}
        for index, name in enumerate(result.inputs if as_json else ())
    ]


def _inputs(signature: Signature, typed: Sequence[str], file: str | None) -> list[str]:
    if not typed and file is None:
        raise click.UsageError("Missing argument 'INPUT...'.")
    spaced = any(" " in text for text in typed)
    if isinstance(signature.input, TextInput) and len(typed) > 1 and not spaced:
        log.warning("Each word is taken as a caption of its own. Quote them to make one.")
    return [*typed, *(read_inputs(Path(file).expanduser(), signature.input) if file else ())]


@expected_failures()
def run_model(
    model: str,
    inputs: Sequence[str],
    output: str | None,
    seed: int | None,
    device: str,
    threads: int | None,
    zoom: int,
    json: bool,
    attention: bool,
    inputs_file: str | None = None,
    item_count: int | None = None,
    **options: Any,
) -> None:
    from zoo._result import attention_output, check_destination, first_free, is_folder

    # Refuse a mistake now, before a download or a slow load.
    signature = select(locate(model).outline()[1], options)
    signature.check(options)
    if output is not None:
        check_destination(output)
    if attention:
        attention_output(signature)
    inputs, launched = _inputs(signature, inputs, inputs_file), launcher()[1] > 1
    folder = Path(output).expanduser() if output and is_folder(output) else None
    if launched and not folder:
        raise ZooError("Several processes need a folder to share. End -o in a slash.")
    if folder and (inputs_file or item_count or launched):
        if json:
            raise ZooError(
                "With a count or a file of inputs, findings go to the folder, not to --json."
            )
        drawing: dict[str, Any] = {"zoom": zoom, "attention": attention, "settings": options}
        place: dict[str, Any] = {"device": device, "threads": threads}
        click.echo(
            zoo.stream(model, inputs, folder, count=item_count, seed=seed, **place, **drawing)
        )
        return

    items = Items.of(signature.input, inputs)
    numbers, seed = range(item_count or len(items)), check_seed(seed)
    if not folder and item_count and item_count > _MOST_IN_A_FILE:
        raise ZooError(f"One file takes a count of {_MOST_IN_A_FILE:,} at most. End -o in a slash.")
    encoded = None if folder else items.take(numbers)
    loaded, listed = zoo.load(model, device=device, threads=threads), []
    if saved := folder:
        first = first_free(folder)
        for chunk, result in results(loaded, items, numbers, seed, options):
            result.save_items(folder, [first + number for number in chunk], zoom, attention)
            listed += _report(result, folder, json)
    else:
        result = loaded(encoded, seed=seed, **options)
        if output is None and not result.findings:
            output = _unused_name(model, ".png" if result.has_pictures else ".npz")
        saved = result.save(output, zoom, attention=attention) if output else None
        listed = _report(result, saved, json)
    if json:
        print_json(listed)
    elif saved:
        click.echo(saved)
    seeded = "" if result.seed is None else f" with --seed {result.seed}"
    click.echo(f"Ran on {loaded.device}{seeded}.", err=True)
