"""The store of pulled models. A folder there counts only once its receipt is written."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from zoo import _schema
from zoo._errors import ZooError
from zoo._files import FileInfo, FileName, describe_files, fault, home, locked, staged_folder
from zoo._folder import CARD, CONFIG, WEIGHTS, Blueprint, read_record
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
    """The place of one model in the store. `fill` writes it to a folder and names its source."""

    name: str
    folder: Path
    fill: Callable[[Path], str]

    @property
    def pulled(self) -> bool:
        return (self.folder / RECEIPT).is_file()

    def _fault(self, thorough: bool) -> str | None:
        path = self.folder / RECEIPT
        try:
            files = _schema.read(path, _Receipt, FORMAT_VERSION).files
        except ZooError:
            return "its receipt is unreadable"
        files.pop(CARD, None)
        return fault(self.folder, files, 0 if thorough else path.stat().st_mtime)

    def pull(self, *, thorough: bool = False, force: bool = False) -> Path:
        """The model's folder, fetched if it is absent. `thorough` hashes unchanged files too."""
        if self.pulled and not force:
            if problem := self._fault(thorough):
                raise ZooError(
                    f"The pulled copy of {self.name} in {self.folder} has changed: {problem}. "
                    f"Replace it with: zoo pull --force {self.name}"
                )
            return self.folder
        with locked(self.folder):
            if force or not self.pulled:  # another process may have pulled it meanwhile
                log.info("Pulling %s", self.name)
                with staged_folder(self.folder, RECEIPT) as scratch:
                    source = self.fill(scratch)
                    paths = (path for path in scratch.rglob("*") if path.is_file())
                    files = describe_files(
                        scratch, (p.relative_to(scratch).as_posix() for p in paths)
                    )
                    _schema.write(scratch / RECEIPT, _Receipt(FORMAT_VERSION, source, files))
        return self.folder


def _slot(name: str, identity: object, fill: Callable[[Path], str]) -> Slot:
    """Other files under the same name get another folder, so an upgrade finds no stale ones."""
    digest = hashlib.sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()
    slug = re.sub(r"[^\w.-]+", "-", name)[:80]
    return Slot(name, home() / "models" / f"{slug}-{digest[:12]}", fill)


def _copy(root: Path, names: Iterable[str], folder: Path) -> None:
    """Plain files, because ONNX Runtime refuses the links in the Hub's cache."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(root / name, folder / name)


def _fill_from_entry(entry: Entry, folder: Path) -> str:
    if entry.license and "-nc" in entry.license.lower():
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
    identity = entry.files, place, entry.convert, entry.settings
    return _slot(listing.name, identity, lambda folder: _fill_from_entry(entry, folder))


def _fill_from_hub(reference: str, folder: Path) -> str:
    from zoo._hub import list_files

    source, _, revision = reference.partition("@")
    commit, names = list_files(source.removeprefix(HUB), revision or None)
    marker = MANIFEST if MANIFEST in names else CONFIG
    foreign = ZooError(
        f"{reference} is neither a plugzoo model nor a bundle. "
        "Download it, and convert it with `zoo import`."
    )
    if marker not in names or (marker == CONFIG and WEIGHTS not in names):
        raise foreign
    files = {name: FileInfo() for name in (marker, CARD) if name in names}
    root = fetch(source, commit, files)
    if b'"format_version"' not in (root / marker).read_bytes():
        raise foreign
    if marker == MANIFEST:
        payload = read_manifest(root).payload
    else:
        Blueprint.read(root)  # fail before the large download if the plugin is missing
        payload = {WEIGHTS: FileInfo()}
    _copy(fetch(source, commit, payload), files | payload, folder)
    return f"{source}@{commit}"


def hub_slot(reference: str) -> Slot:
    return _slot(reference, reference, lambda folder: _fill_from_hub(reference, folder))
