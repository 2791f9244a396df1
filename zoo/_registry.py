"""Registries: names for models, with where to get each and what it should be."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from zoo import _schema
from zoo._discovery import plugins
from zoo._errors import ZooError
from zoo._files import FileInfo, FileName, home
from zoo._folder import About
from zoo._sources import HUB, PACKAGE

FORMAT_VERSION = 1
BUILT_IN = Path(__file__).with_name("registry.toml")

_Name = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]{0,99}$")]


class Entry(About, frozen=True, kw_only=True, forbid_unknown_fields=True):
    source: str  # "package:MODULE/PATH", "hf:OWNER/REPO" or a folder
    revision: str | None = None
    files: Annotated[dict[FileName, FileInfo], msgspec.Meta(min_length=1)]
    convert: bool = False  # the files are foreign, so pulling imports them
    settings: dict[str, Any] = {}  # for that import
    preset: str | None = None  # describes the model's options until it is pulled

    def __post_init__(self) -> None:
        unhashed = [name for name, info in self.files.items() if not info.sha256]
        if unhashed and not self.source.startswith(HUB):
            raise ValueError(f"{unhashed[0]} needs a sha256")


class _Registry(msgspec.Struct, forbid_unknown_fields=True):
    format_version: int
    models: dict[_Name, Entry] = {}


@dataclass(frozen=True)
class Listing:
    """An entry, with its name and the file that it came from."""

    name: str
    entry: Entry
    registry: Path


def _files() -> list[Path]:
    own = home() / "registry.toml"
    named = filter(None, os.environ.get("ZOO_REGISTRY", "").split(os.pathsep))
    paths = [
        BUILT_IN,
        *(path for plugin in plugins() for path in plugin.registries),
        *([own] if own.exists() else []),
        *(Path(name).expanduser() for name in named),
    ]
    return list(dict.fromkeys(path.resolve() for path in paths))


def listings() -> dict[str, Listing]:
    found: dict[str, Listing] = {}
    for path in _files():
        for name, entry in _schema.read(
            path, _Registry, FORMAT_VERSION, tomllib.loads
        ).models.items():
            if name in found:
                raise ZooError(f"Both {found[name].registry} and {path} name a model {name!r}.")
            if not entry.source.startswith((HUB, PACKAGE)):
                folder = path.parent / Path(entry.source).expanduser()
                entry = msgspec.structs.replace(entry, source=str(folder))
            found[name] = Listing(name, entry, path)
    return found


def entry_text(name: str, entry: Entry) -> str:
    """An entry as TOML, to paste into a registry file."""
    stated = {key: value for key, value in msgspec.to_builtins(entry).items() if value}
    return msgspec.toml.encode({"models": {name: stated}}).decode()
