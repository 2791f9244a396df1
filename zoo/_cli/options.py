"""Options that several commands share."""

from collections.abc import Callable, Sequence

import click

DEVICES = "auto, cpu or cuda[:N]; for a bundle, also openvino, tensorrt[:N] or webgpu."

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
device_option = click.option("--device", default="auto", help=DEVICES)


def _pairs(ctx: click.Context, param: click.Parameter, texts: Sequence[str]) -> dict[str, str]:
    settings = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"write KEY=VALUE, not {text!r}")
        settings[key.strip().replace("-", "_")] = value.strip()
    return settings


def settings_option(help: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--set", "settings", metavar="KEY=VALUE", multiple=True, callback=_pairs, help=help
    )
