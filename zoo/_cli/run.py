"""`zoo run`, whose options include those of the model that it names."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import zoo
from zoo._cli.options import DEVICES
from zoo._cli.printing import print_json, printable
from zoo._errors import expected_failures
from zoo._inputs import Encoded
from zoo._locate import locate
from zoo._outputs import MAX_ZOOM
from zoo._progress import log
from zoo._signature import Signature, select
from zoo._text import AttentionOutput, TextInput

_HELP = "Run a model or a bundle. `zoo run MODEL --help` shows that model's own options."

_Findings = dict[str, list[list[dict[str, Any]]]]  # by kind, then by item


def _model_argument(args: Sequence[str]) -> str | None:
    """The first word that is neither an option nor its value. Only flags take none."""
    words = iter(args)
    for word in words:
        if not word.startswith("-"):
            return word
        if re.fullmatch(r"-[^-h]|--(?!(help|json|attention)$)[^=]+", word):
            next(words, None)
    return None


def _unused_name(model: str, suffix: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", os.path.basename(os.path.abspath(model)))
    names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def _describe(found: dict[str, Any]) -> str:
    """An object or a class, in a line."""
    words = [f"{name} {value}" for name, value in found.items() if isinstance(value, str | int)]
    words += [f"{name} {value:.2f}" for name, value in found.get("position", {}).items()]
    return f"  {printable(', '.join(words))}, confidence {found['confidence']:.2f}"


def _findings(result: "zoo.Result") -> _Findings:
    both = {"objects": result.objects, "classes": result.classes}
    return {key: lists for key, lists in both.items() if lists}


def _report(result: "zoo.Result", findings: _Findings, saved: Path | None, as_json: bool) -> None:
    if as_json:
        shared = {"output": saved and str(saved), "seed": result.seed}
        print_json(
            [
                {"input": name, **shared, **{key: lists[index] for key, lists in findings.items()}}
                for index, name in enumerate(result.inputs)
            ]
        )
        return
    for key, lists in findings.items():
        for name, found in zip(result.inputs, lists, strict=True):
            count = f": {len(found)} found" if key == "objects" else ""
            click.echo("\n".join([printable(name) + count, *map(_describe, found)]))
    if saved:
        click.echo(saved)


@expected_failures()
def _run(
    model: str,
    inputs: Sequence[str],
    output: str | None,
    seed: int | None,
    device: str,
    threads: int | None,
    zoom: int,
    json: bool,
    attention: bool,
    **options: Any,
) -> None:
    from zoo._result import attention_output, check_destination

    # Refuse a mistake now, before a download or a slow load.
    signature = select(locate(model).outline()[1], options)
    signature.check(options)
    if output is not None:
        check_destination(output)
    if attention:
        attention_output(signature)
    spaced = any(" " in text for text in inputs)
    if isinstance(signature.input, TextInput) and len(inputs) > 1 and not spaced:
        log.warning("Each word is taken as a caption of its own. Quote them to make one.")
    encoded = Encoded.of(signature.input, inputs)

    loaded = zoo.load(model, device=device, threads=threads)
    result = loaded(encoded, seed=seed, **options)
    findings = _findings(result)
    if output is None and not findings:
        output = _unused_name(model, ".png" if result.has_pictures else ".npz")
    saved = result.save(output, zoom, attention=attention) if output else None
    _report(result, findings, saved, json)
    seeded = "" if result.seed is None else f" with --seed {result.seed}"
    click.echo(f"Ran on {loaded.device}{seeded}.", err=True)


def _command(about: str, signature: Signature | None) -> click.Command:
    own = [
        click.Option(
            [f"--{option.name.replace('_', '-')}", option.name],
            metavar="VALUE",
            help=f"{option.help}  [{option.allowed}; default: {option.default}]",
        )
        for option in (signature.options if signature else ())
    ]
    attends = signature and any(isinstance(o, AttentionOutput) for o in signature.outputs)
    params = [
        click.Argument(["model"]),
        click.Argument(["inputs"], metavar="INPUT...", nargs=-1, required=True),
        click.Option(
            ["-o", "--output"],
            metavar="PATH",
            help="A .png, .jpg or .webp of all items, an .npz of the arrays, or a folder/ "
            "of pictures.  [default: a new file named after the model, unless it prints]",
        ),
        click.Option(["--seed"], type=int, help="Of the noise.  [default: drawn and reported]"),
        click.Option(["--device"], default="auto", help=DEVICES),
        click.Option(["--threads"], type=int, help="CPU threads.  [default: all cores]"),
        click.Option(
            ["--zoom"], type=click.IntRange(1, MAX_ZOOM), default=1, help="Enlarge the pixels."
        ),
        click.Option(
            ["--json"], is_flag=True, help="Print JSON, with any objects or classes found."
        ),
        click.Option(
            ["--attention"], is_flag=True, hidden=not attends, help="Draw each word's map too."
        ),
        *own,
    ]
    return click.Command("run", params=params, callback=_run, help=about)


class _Run(click.Command):
    """Hands its arguments to a command made for the model among them."""

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        command = _command(_HELP, None)
        if model := _model_argument(args):
            about, describe = locate(model).outline()
            signature = describe({})
            text = f"{about.description or 'Run ' + model}\n\nEach INPUT is "
            command = _command(f"{text}{signature.input.explain()}.", signature)
        return command.make_context(info_name, args, parent, **extra)


run = _Run("run", help=_HELP)
