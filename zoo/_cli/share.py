"""The commands for the store and the Hub: pull, verify, rm, publish."""

from collections.abc import Sequence
from typing import Any

import click

import zoo
from zoo._cli.completion import model_names, paths
from zoo._cli.printing import print_table


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, shell_complete=model_names())
@click.option("--force", is_flag=True, help="Fetch again, even if it is pulled.")
def pull(models: Sequence[str], force: bool) -> None:
    """Fetch and verify models, and print each one's folder."""
    for model in models:
        click.echo(zoo.pull(model, force=force))


@click.command()
@click.argument("models", metavar="[MODEL...]", nargs=-1, shell_complete=model_names())
@click.option("--device", default="auto", help="Where bundles replay their known answer.")
def verify(models: Sequence[str], device: str) -> None:
    """Check the files of these models, or of all that are pulled."""
    passed = zoo.verify(*models, device=device)
    print_table([(name, "OK", checked) for name, checked in passed.items()])
    if not passed:
        click.echo("No model is pulled.", err=True)


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, shell_complete=model_names())
def rm(models: Sequence[str]) -> None:
    """Delete pulled models. Your own files, and the Hub's cache, stay."""
    for model in models:
        zoo.remove(model)
        click.echo(f"Removed {model}", err=True)


@click.command()
@click.argument("folder", shell_complete=paths)
@click.argument("repo", metavar="OWNER/REPO")
@click.option("--public", is_flag=True, help="Make a new repository public.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and send nothing.")
@click.option("--license", help="For weights that state none, such as mit.")
@click.option("--sample", metavar="INPUT", multiple=True, help="An input for the card's picture.")
def publish(folder: str, repo: str, sample: Sequence[str], **choices: Any) -> None:
    """Send a model folder or a bundle to the Hugging Face Hub, in one commit."""
    done = zoo.publish(folder, repo, sample=list(sample) or None, **choices)
    if not done.commit:
        print_table([(name, f"{size:,} bytes") for name, size in done.files.items()])
        shown = "public" if choices["public"] else "private"
        click.echo(f"Nothing was sent. If {done.repo} is new, it would be {shown}.", err=True)
        return
    click.echo(done.reference)
    click.echo(f"The repository is {'private' if done.private else 'public'}.", err=True)
    if done.private and choices["public"]:
        click.echo("It existed already, so change that in its settings on the Hub.", err=True)
    click.echo("For a registry file that starts with `format_version = 1`:", err=True)
    click.echo(f"\n{done.entry}", nl=False)


COMMANDS = [pull, verify, rm, publish]
