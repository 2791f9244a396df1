"""Finding, describing and pulling models. Imports neither torch nor ONNX Runtime."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from zoo._discovery import plugins
from zoo._errors import ZooError, expected_failures
from zoo._folder import WEIGHTS, Record, read_record
from zoo._locate import ModelName, locate
from zoo._manifest import Manifest, is_bundle, verified_manifest
from zoo._registry import Listing, listings
from zoo._store import registry_slot


def _row(listing: Listing) -> dict[str, Any]:
    entry = listing.entry
    sizes = [info.size for info in entry.files.values() if info.size is not None]
    return {
        "name": listing.name,
        **entry.about(),
        "pulled": registry_slot(listing).pulled,
        "size": sum(sizes) if len(sizes) == len(entry.files) else None,
        "source": entry.source,
        "revision": entry.revision,
    }


@expected_failures()
def list_models(pattern: str | None = None) -> list[dict[str, Any]]:
    """The registries' models whose name or architecture has `pattern` in it, or matches it."""
    wanted = (pattern or "").casefold()
    glob = wanted if set(wanted) & set("*?[") else f"*{wanted}*"
    return [
        _row(listing)
        for name, listing in sorted(listings().items())
        if any(fnmatchcase(text.casefold(), glob) for text in (name, listing.entry.architecture))
    ]


@expected_failures()
def info(model: ModelName) -> dict[str, Any]:
    """What a model is, what it takes and what it gives, as plain data."""
    located = locate(model)
    about, describe = located.outline()
    signature = describe({})
    details: dict[str, Any] = {}
    if isinstance(about, Record):
        details = {"origin": about.origin, "config": about.config}
    elif isinstance(about, Manifest):
        details = {name: getattr(about, name) for name in ("precision", "target", "parity")}
    facts: dict[str, Any] = msgspec.to_builtins(
        {
            "name": located.name,
            **about.about(),
            **(_row(located.listing) if located.listing else {}),
            "pulled": located.present,
            "folder": str(located.path) if located.present else None,
            "bundle": isinstance(about, Manifest),
            "takes": signature.input.explain(),
            "signature": signature,
            **details,
        }
    )
    return facts


@expected_failures()
def pull(model: ModelName, *, force: bool = False) -> Path:
    """Fetch a model if it is absent or damaged, and return its verified folder.

    A pulled model makes no request. `force` fetches it again, and so follows a moving revision.
    """
    located = locate(model)
    if located.slot:
        return located.slot.pull(force)
    if is_bundle(located.path):
        verified_manifest(located.path)
    elif read_record(located.path) and not (located.path / WEIGHTS).is_file():
        raise ZooError(f"{located.path} has no {WEIGHTS}.")
    return located.path.absolute()


def list_plugins() -> list[dict[str, Any]]:
    """The installed plugins. A broken one has its `error`, and provides nothing."""
    return [
        {
            "name": plugin.name,
            "package": plugin.package,
            "version": plugin.version,
            "architectures": {name: list(a.presets) for name, a in plugin.architectures.items()},
            "formats": list(plugin.formats),
            "error": plugin.error,
        }
        for plugin in plugins()
    ]
