"""The store of pulled models. A folder there counts only once its receipt is written."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from zoo import _schema
from zoo._errors import ZooError
from zoo._files import (
    FileInfo,
    FileName,
    describe_files,
    fault,
    file_names,
    home,
    locked,
    remove_files,
    staged_folder,
)
from zoo._folder import CARD, CONFIG, WEIGHTS, Blueprint, is_non_commercial, read_record
from zoo._manifest import MANIFEST, read_manifest
from zoo._progress import log
from zoo._registry import Entry, Listing
from zoo._sources import HUB, fetch

RECEIPT = "receipt.json"
FORMAT_VERSION = 1


class _Receipt(msgspec.Struct):
    format_version: int
    source: str
    files: dict[FileName, FileInfo]


@dataclass(frozen=True)
class Slot:
    """The place of one model in the store.

    `fill` writes the model to a folder, and names its source. `peek` gives a folder with its
    config or manifest, where that can be had without the weights.
    """

    name: str
    folder: Path
    fill: Callable[[Path], str]
    peek: Callable[[], Path] | None

    @property
    def pulled(self) -> bool:
        return (self.folder / RECEIPT).is_file()

    def _files(self) -> dict[str, FileInfo]:
        """What the receipt lists. Nothing, if there is none or it is unreadable."""
        try:
            return _schema.read(self.folder / RECEIPT, _Receipt, FORMAT_VERSION).files
        except (ZooError, FileNotFoundError):
            return {}

    def _fault(self, unchanged_since: float = 0) -> str | None:
        files = {name: info for name, info in self._files().items() if name != CARD}
        return fault(self.folder, files, unchanged_since) if files else "its receipt is unreadable"

    def open(self) -> Path:
        """The model's folder, pulled if it is absent. Only files touched since are hashed."""
        if not self.pulled:
            return self.pull()
        if problem := self._fault((self.folder / RECEIPT).stat().st_mtime):
            raise ZooError(
                f"The pulled copy of {self.name} in {self.folder} has changed: {problem}. "
                f"Replace it with: zoo pull {self.name}"
            )
        return self.folder

    def pull(self, force: bool = False) -> Path:
        """The model's folder, fetched unless every file there passes its check."""
        with locked(self.folder):
            if self.pulled and not force:
                if not (problem := self._fault()):
                    return self.folder
                log.warning("Replacing the pulled copy of %s: %s.", self.name, problem)
            log.info("Pulling %s", self.name)
            old = self._files()
            with staged_folder(self.folder, RECEIPT) as scratch:
                source = self.fill(scratch)
                files = describe_files(scratch, file_names(scratch))
                _schema.write(scratch / RECEIPT, _Receipt(FORMAT_VERSION, source, files))
            remove_files(self.folder, old.keys() - files.keys())
        return self.folder


def _folder(name: str, identity: object) -> Path:
    """Other files under the same name get another folder, so an upgrade finds no stale ones."""
    digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
    slug = re.sub(r"[^\w.-]+", "-", name)[:80]
    return home() / "models" / f"{slug}-{digest[:12]}"


def _copy(root: Path, names: Iterable[str], folder: Path) -> None:
    """Plain files, because ONNX Runtime refuses the links in the Hub's cache."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / name, folder / name)


def _fill_from_entry(entry: Entry, folder: Path) -> str:
    if is_non_commercial(entry.license):
        log.warning("These weights are for non-commercial use only (%s).", entry.license)
    root = fetch(entry.source, entry.revision, entry.files)
    # A cached snapshot is named by its commit.
    source = f"{entry.source}@{root.name}" if entry.source.startswith(HUB) else entry.source
    if entry.convert:
        from zoo._importing import convert

        # Only the verified files: the source's folder may hold others that an importer prefers.
        verified = folder / "foreign"
        _copy(root, entry.files, verified)
        shown = source if entry.source.startswith(HUB) else root.name
        convert(entry, [verified], entry.settings, [shown], folder)
        shutil.rmtree(verified)
    else:
        _copy(root, entry.files, folder)
        (read_manifest if MANIFEST in entry.files else read_record)(folder)
    return source


def registry_slot(listing: Listing) -> Slot:
    entry = listing.entry
    hashed = all(info.sha256 for info in entry.files.values())
    place = None if hashed else (entry.source, entry.revision)
    markers = {name: info for name, info in entry.files.items() if name in (CONFIG, MANIFEST)}
    return Slot(
        listing.name,
        _folder(listing.name, (entry.files, place, entry.convert, entry.settings)),
        partial(_fill_from_entry, entry),
        partial(fetch, entry.source, entry.revision, markers)
        if markers and not entry.convert
        else None,
    )


def _peek_at_hub(reference: str) -> tuple[Path, list[str]]:
    """A snapshot, named by its commit, with the repository's small files; and their names."""
    from zoo._hub import list_files

    source, _, revision = reference.partition("@")
    commit, names = list_files(source.removeprefix(HUB), revision or None)
    marker = MANIFEST if MANIFEST in names else CONFIG
    if marker in names:
        small = [name for name in (marker, CARD) if name in names]
        root = fetch(source, commit, dict.fromkeys(small, FileInfo()))
        if b'"format_version"' in (root / marker).read_bytes():
            return root, small
    raise ZooError(
        f"{reference} is neither a plugzoo model nor a bundle. "
        "Download it, and convert it with `zoo import`."
    )


def _fill_from_hub(reference: str, folder: Path) -> str:
    root, small = _peek_at_hub(reference)
    if MANIFEST in small:
        payload = read_manifest(root).payload
    else:
        Blueprint.read(root)  # fail before the large download if the plugin is missing
        payload = {WEIGHTS: FileInfo()}
    source = reference.partition("@")[0]
    _copy(fetch(source, root.name, payload), [*small, *payload], folder)
    return f"{source}@{root.name}"


def hub_slot(reference: str) -> Slot:
    return Slot(
        reference,
        _folder(reference, reference),
        partial(_fill_from_hub, reference),
        lambda: _peek_at_hub(reference)[0],
    )
