"""What `zoo run` does, once its arguments are parsed."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import zoo
from zoo._api.running import checked_run
from zoo._api.stream import chunks
from zoo._cli.printing import print_json, printable
from zoo._inference.destinations import Numbering, claimed, is_folder, refuse_an_input
from zoo._inference.input_files import grouped, read_inputs
from zoo._inference.items import Items
from zoo._inference.model import check_seed
from zoo._signature.outputs import VectorOutput
from zoo._signature.signature import Signature
from zoo._signature.text import TextInput
from zoo._utils.errors import ZooError, expected_failures
from zoo._utils.launcher import launched_place
from zoo._utils.progress import log

_FEW = [(), *((count,) for count in range(1, 9))]  # the shapes of vectors that fit on a line


def _save_under_a_new_name(result: "zoo.Result", model: str, zoom: int, attention: bool) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", os.path.basename(os.path.abspath(model)))
    names = (f"{stem}-{n}" if n > 1 else stem for n in itertools.count(1))
    suffix = ".png" if result.has_pictures else ".npz"
    with claimed(Path(), names, [suffix]) as name:
        return result.save(name + suffix, zoom, attention=attention)


def _describe(found: dict[str, Any]) -> str:
    """An object or a class, in a line."""
    if "box" in found:
        box = " ".join(f"{edge:.0f}" for edge in found["box"])
        return f"  {printable(found['label'])}, score {found['score']:.2f}, box {box}"
    words = [f"{name} {value}" for name, value in found.items() if isinstance(value, str | int)]
    words += [f"{name} {value:.2f}" for name, value in found.get("position", {}).items()]
    return f"  {printable(', '.join(words))}, confidence {found['confidence']:.2f}"


def _is_printed(signature: Signature, as_json: bool) -> bool:
    """Whether what is printed is the model's answer, so that it needs no file."""
    if any(output.finds for output in signature.outputs):
        return True
    vectors = all(isinstance(output, VectorOutput) for output in signature.outputs)
    return vectors and (as_json or all(output.shape in _FEW for output in signature.outputs))


def _print_item(result: "zoo.Result", index: int, signature: Signature) -> None:
    name, findings = printable(result.inputs[index]), result.findings(index)
    for key, found in findings.items():
        count = f": {len(found)} found" if key == "objects" else ""
        click.echo("\n".join([name + count, *map(_describe, found)]))
    if not findings and _is_printed(signature, as_json=False):
        click.echo(name)
        for key, array in result.items():
            click.echo(f"  {key} {' '.join(f'{x:.4g}' for x in array[index].flat)}")


def _report(
    result: "zoo.Result", signature: Signature, saved: Path | None, as_json: bool
) -> list[dict[str, Any]]:
    """Print the findings; or with `as_json`, return them."""
    listed = []
    for index, name in enumerate(result.inputs):
        if as_json:
            facts: dict[str, Any] = {
                "input": name,
                "output": saved and str(saved),
                "seed": result.seed,
            }
            facts |= result.findings(index)
            arrays = result.small_arrays(index).items()
            listed.append(facts | {key: value for key, value in arrays if key not in facts})
        else:
            _print_item(result, index, signature)
    return listed


def _inputs(signature: Signature, typed: Sequence[str], file: str | None) -> list[Any]:
    if not typed and file is None:
        raise click.UsageError("Missing argument 'INPUT...'.")
    spaced = any(" " in text for text in typed)
    if isinstance(signature.input, TextInput) and len(typed) > 1 and not spaced:
        log.warning("Each word is taken as a caption of its own. Quote them to make one.")
    listed = read_inputs(Path(file).expanduser(), signature.input) if file else ()
    return [*grouped(signature.input, typed), *listed]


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
    wanted: str | None = None,
    arithmetic: str | None = None,
    **options: Any,
) -> None:
    from zoo._inference.one_file import check_one_file
    from zoo._inference.result import check_destination

    if output is not None:
        check_destination(output)
    outputs = None if wanted is None else wanted.replace(",", " ").split()
    asked = checked_run(model, options, zoom, attention, outputs)
    place: dict[str, Any] = {"device": device, "threads": threads, "precision": arithmetic}
    signature, launched = asked.signature, launched_place().processes > 1
    inputs = _inputs(signature, inputs, inputs_file)
    folder = Path(output).expanduser() if output and is_folder(output) else None
    if launched and not folder:
        raise ZooError("Several processes need a folder to share. End -o in a slash.")
    if folder and (inputs_file or item_count or launched):
        if json:
            raise ZooError(
                "With a count or a file of inputs, findings go to the folder, not to --json."
            )
        drawing: dict[str, Any] = {"zoom": zoom, "attention": attention, "settings": options}
        drawing["outputs"] = outputs
        click.echo(
            zoo.stream(model, inputs, folder, count=item_count, seed=seed, **place, **drawing)
        )
        return

    items = Items.of(signature.input, inputs)
    numbers, seed = range(item_count or len(items)), check_seed(seed)
    one_file = not folder and (output is not None or not _is_printed(signature, json))
    if one_file:
        path = Path(output).expanduser() if output else None
        check_one_file(signature, items, len(numbers), asked.options, path, zoom, attention)
        if path:
            refuse_an_input(path, [*items.files, inputs_file and Path(inputs_file).expanduser()])
    encoded = items.take(numbers) if one_file else None
    numbering = Numbering(folder) if folder else None
    loaded, listed, saved = zoo.load(model, **place), [], folder
    if one_file:
        result = loaded(encoded, seed=seed, **asked.keywords)
        if output:
            saved = result.save(output, zoom, attention=attention)
        else:
            saved = _save_under_a_new_name(result, model, zoom, attention)
        listed = _report(result, signature, saved, json)
    else:
        for chunk in chunks(loaded, numbers):
            result = loaded(items.take(chunk), seed=seed, **asked.keywords)
            if numbering:
                result.save_items(numbering, zoom, attention)
            listed += _report(result, signature, folder, json)
    if json:
        print_json(listed)
    elif saved:
        click.echo(saved)
    seeded = "" if result.seed is None else f" with --seed {result.seed}"
    click.echo(f"Ran on {loaded.device}{seeded}.", err=True)
