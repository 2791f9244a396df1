"""The commands that write a folder or take data."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import zoo
from zoo._cli.completion import model_names, paths
from zoo._cli.options import device_option, json_option, settings_option
from zoo._cli.printing import print_json, print_table

_output = click.option(
    "-o",
    "--output",
    metavar="DIR",
    shell_complete=paths,
    required=True,
    help="The folder to write.",
)
_data = click.option(
    "--data",
    metavar="DATA",
    shell_complete=paths,
    required=True,
    help="A folder, or the name of generated data.",
)


def _done(folder: Path) -> None:
    click.echo(folder)
    click.echo(f"Try it with: zoo run {shlex.quote(str(folder))} --help", err=True)


@click.command()
@click.argument("model", shell_complete=model_names())
@_output
@settings_option("Freeze one of the model's options.")
@click.option("--format", default="onnx", show_default=True, help="onnx, or triton.")
@click.option("--precision", help="fp32, fp16 or int8.  [default: fp32; for cuda, fp16]")
@click.option(
    "--target", help="portable, cpu, openvino or cuda.  [default: portable; for int8, cpu]"
)
@click.option("--sample", metavar="INPUT", multiple=True, help="To measure fp16 or int8 on.")
@click.option(
    "--tolerance",
    type=float,
    help="Their error's limit. With fp32, it lets OpenVINO take bf16.  [default: 0.02 and 0.05]",
)
def export(model: str, output: str, sample: Sequence[str], **choices: Any) -> None:
    """Export the whole pipeline to ONNX, and verify it against PyTorch."""
    _done(zoo.export(model, output, sample=list(sample) or None, **choices))
    if not (choices["target"] or choices["precision"]):
        click.echo(
            "It has only standard operators. For speed, see --target and --precision.", err=True
        )


@click.command("import")
@click.argument("architecture")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, shell_complete=paths)
@_output
@settings_option("A config value that the files do not tell.")
@click.option("--license", help="The weights' licence, such as cc-by-nc-4.0.")
def import_(architecture: str, paths: Sequence[str], output: str, **choices: Any) -> None:
    """Convert other people's checkpoints into a model folder."""
    _done(zoo.import_model(architecture, paths, output, **choices))


@click.command()
@click.argument("model", metavar="PRESET|MODEL", shell_complete=model_names(with_presets=True))
@_data
@_output
@click.option("--steps", type=int, help="How many steps to train for.")
@click.option(
    "--config",
    metavar="FILE",
    shell_complete=paths,
    help="A TOML file of settings, which --set overrides.",
)
@settings_option("Change a training setting or a config value.")
def train(model: str, data: str, output: str, **choices: Any) -> None:
    """Train a preset or fine-tune a model. The same command resumes a stopped run."""
    _done(zoo.train(model, data, output, **choices))


@click.command("fit-sampler")
@click.argument("model", shell_complete=model_names())
@_output
@click.option("--steps", default=5, show_default=True, help="Of the new sampler.")
@device_option
def fit_sampler(model: str, output: str, **choices: Any) -> None:
    """Copy a diffusion model, with a sampler of few steps that is searched for its weights."""
    _done(zoo.fit_sampler(model, output, **choices))


@click.command("eval")
@click.argument("model", shell_complete=model_names())
@_data
@click.option("--count", type=int, help="How many items to score.  [default: the data's own]")
@click.option("--seed", default=0, show_default=True, help="Of the model's noise.")
@device_option
@settings_option("Change one of the model's options.")
@json_option
def eval_(model: str, data: str, as_json: bool, **choices: Any) -> None:
    """Score a model or a bundle on the data's held-out split, or else on all of it."""
    scores = zoo.evaluate(model, data, **choices)
    if as_json:
        print_json(scores)
    else:
        print_table([(name, f"{value:.5g}") for name, value in scores.items()])


@click.command("new-plugin")
@click.argument("name")
def new_plugin(name: str) -> None:
    """Write ./zoo-NAME: an installable plugin with a small working architecture, and tests."""
    folder = zoo.new_plugin(name)
    click.echo(folder)
    click.echo(f"Try it with: pip install -e './{folder}[test]' && pytest {folder}", err=True)


COMMANDS = [export, import_, train, fit_sampler, eval_, new_plugin]
