"""`zoo run`, whose options include those of the model that it names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from zoo._api.arguments import MAX_COUNT
from zoo._cli.completion import model_names, paths
from zoo._cli.options import DEVICES
from zoo._images.zoom import MAX_ZOOM
from zoo._signature.inputs import Label
from zoo._signature.signature import Signature
from zoo._store.locate import locate
from zoo._utils.errors import ZooError

_HELP = "Run a model or a bundle. `zoo run MODEL --help` shows that model's own options."


def _model_argument(args: Sequence[str]) -> str | None:
    """The first word that is neither an option nor its value. Only flags take none."""
    words = iter(args)
    for word in words:
        if not word.startswith("-"):
            return word
        if re.fullmatch(r"-[^-h]|--(?!(help|json|attention)$)[^=]+", word):
            next(words, None)
    return None


def _completer(signature: Signature | None) -> Any:
    if not signature or not isinstance(kind := signature.input, Label):
        return paths
    names = [name.split(",")[0].replace(" ", "-") for name in kind.names]
    return lambda ctx, param, typed: [name for name in names if name.startswith(typed)]


def _command(about: str, signature: Signature | None) -> click.Command:
    from zoo._cli.running import run_model

    own = [
        click.Option(
            [f"--{option.name.replace('_', '-')}", option.name],
            metavar="VALUE",
            help=f"{option.help}  [{option.allowed}; default: {option.default}]",
        )
        for option in (signature.options if signature else ())
    ]
    attends = signature and any(o.has_details(signature.input) for o in signature.outputs)
    shared = [  # a model's own option of one of these names comes first
        click.Option(
            ["--inputs", "inputs_file"],
            metavar="FILE",
            shell_complete=paths,
            help="More inputs: one on each line, or as named columns of a .csv or .jsonl file.",
        ),
        click.Option(
            ["--count", "item_count"],
            type=click.IntRange(1, MAX_COUNT),
            help="Go round the inputs for this many items. With this or --inputs, a folder/ is "
            "resumable, and launchers share it out.",
        ),
        click.Option(
            ["--outputs", "wanted"],
            metavar="NAME,...",
            help="Only these results. What only the others need is not computed.",
        ),
        click.Option(
            ["--precision", "arithmetic"], help="In PyTorch: fp32, or for a GPU bf16 or fp16."
        ),
    ]
    params = [
        click.Argument(["model"], shell_complete=model_names()),
        click.Argument(
            ["inputs"], metavar="INPUT...", nargs=-1, shell_complete=_completer(signature)
        ),
        *(param for param in shared if param.opts[0] not in {option.opts[0] for option in own}),
        click.Option(
            ["-o", "--output"],
            metavar="PATH",
            shell_complete=paths,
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
            ["--json"], is_flag=True, help="Print JSON, with any objects, classes and small arrays."
        ),
        click.Option(
            ["--attention"], is_flag=True, hidden=not attends, help="Draw each word's map too."
        ),
        *own,
    ]
    return click.Command("run", params=params, callback=run_model, help=about)


def _is_here(model: str) -> bool:
    with suppress(ZooError):
        return locate(model).present
    return False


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
        model = _model_argument(args)
        if model and extra.get("resilient_parsing") and not _is_here(model):
            model = None  # a press of the tab key downloads nothing
        if model:
            about, describe = locate(model).outline()
            signature = describe({})
            text = f"{about.description or 'Run ' + model}\n\nEach INPUT is "
            command = _command(f"{text}{signature.input.explain()}.", signature)
        return command.make_context(info_name, args, parent, **extra)


run = _Run("run", help=_HELP)
