"""How commands print: as a table, or as JSON."""

import json
from collections.abc import Sequence

import click


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def printable(text: str) -> str:
    """Text that a stranger may have written, without the characters that steer a terminal."""
    return "".join(sign if sign.isprintable() else " " for sign in text)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(printable("  ".join(map(str.ljust, row, widths))).rstrip())
