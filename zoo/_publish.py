"""Publishing a model folder or a bundle to the Hub, in one commit."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from zoo import _card, _schema
from zoo._api import load
from zoo._discovery import presets
from zoo._errors import ZooError, expected_failures, summary
from zoo._files import FileInfo, describe_file
from zoo._folder import CARD, CONFIG, WEIGHTS, Record
from zoo._inputs import Label
from zoo._locate import ModelName, locate
from zoo._manifest import MANIFEST, Manifest, read_about
from zoo._model import Model
from zoo._progress import log
from zoo._pulling import NotAModel, peek_at_hub
from zoo._registry import Entry, entry_text, listings
from zoo._samples import stock_inputs
from zoo._sources import HUB, fetch

if TYPE_CHECKING:
    from zoo._hub import Repository

Files = Mapping[str, Path]  # by their names in the repository

_UNSTATED = ("", "unknown", "none")


@dataclass(frozen=True)
class Published:
    """`files` has each file's size. A dry run has no `commit`, and so no `entry`."""

    repo: str
    files: dict[str, int]
    commit: str | None = None
    private: bool | None = None
    entry: str | None = None  # TOML, for a registry file

    @property
    def reference(self) -> str:
        return f"{HUB}{self.repo}@{self.commit}" if self.commit else f"{HUB}{self.repo}"


def _licence(about: Record | Manifest, given: str | None) -> str:
    origin = about.origin if isinstance(about, Record) else about.source.get("origin", {})
    names = (origin.get("parent_license"), about.license, given)
    stated = [text for name in names if (text := str(name or "").strip().lower()) not in _UNSTATED]
    if not stated:
        raise ZooError(
            "These weights state no licence. If it is yours to choose, name it: --license mit"
        )
    if others := set(stated) - {stated[0]}:
        raise ZooError(
            f"These weights are under {stated[0]}, as is any model made from them. "
            f"They cannot be published as {others.pop()}."
        )
    return stated[0]


def _draw_sample(model: Model, inputs: Any, path: Path) -> bool:
    """Never from training data, which may be private. False where there is nothing to show."""
    kind = model.signature.input
    if inputs is None:
        inputs = stock_inputs(model, 3)
    if inputs is None and isinstance(kind, Label):
        inputs = range(min(len(kind.names), max(1, model.signature.max_batch // 3), 10))
    result = None if inputs is None else model(inputs, seed=0)
    if result is None or not (picture := result.preview()):
        log.info("The card gets no sample picture. --sample INPUT draws one, if the model can.")
        return False
    path.write_bytes(picture)
    return True


def _read_card(folder: Path) -> str:
    try:
        return (folder / CARD).read_bytes().decode("utf-8-sig") if (folder / CARD).exists() else ""
    except UnicodeDecodeError as error:
        raise ZooError(f"{folder / CARD} is not UTF-8. Save it as that.") from error


def _is_users(card: str, licence: str, where: str) -> bool:
    """Whether a card is a user's work. Its metadata must then agree with the weights."""
    from huggingface_hub import ModelCard
    from yaml import YAMLError

    if not card.strip() or _card.details(card) is not None:
        return False
    try:
        parsed = ModelCard(card, ignore_metadata_errors=True)
    except (YAMLError, ValueError, TypeError) as error:
        raise ZooError(
            f"The metadata of the card in {where} is not valid: {summary(error)}"
        ) from error
    if not parsed.text.strip():  # as the Hub starts a repository
        return False
    if (stated := str(parsed.data.get("license") or licence)).lower() != licence:
        raise ZooError(f"The card in {where} says {stated}, but the weights are under {licence}.")
    log.info("Keeping the edited card in %s", where)
    if _card.TAG not in (parsed.data.get("tags") or ()):
        log.warning("It lacks the tag %s, so `zoo list --hub` will not find it.", _card.TAG)
    return True


def _stage(
    folder: Path, repo: str, license: str | None, sample: Any, scratch: Path
) -> tuple[Files, str]:
    """What to send, and its licence. Files that differ from the folder's go to `scratch`."""
    about = read_about(folder)
    bundle = isinstance(about, Manifest)
    licence = _licence(about, license)
    about = msgspec.structs.replace(about, license=licence)
    model = load(folder)  # so nothing is sent that does not load
    marker, payload = (
        (MANIFEST, about.payload) if isinstance(about, Manifest) else (CONFIG, [WEIGHTS])
    )
    _schema.write(scratch / marker, about)
    card = _read_card(folder)
    users = _is_users(card, licence, str(folder))
    drawn = (not users or _card.SAMPLE in card) and _draw_sample(
        model, sample, scratch / _card.SAMPLE
    )
    if not users:
        own = (
            _card.origin_sections(about)
            if isinstance(about, Record)
            else [_card.details(card) or ""]
        )
        card = _card.card(about, model.signature, own, bundle=bundle, name=HUB + repo, sample=drawn)
    (scratch / CARD).write_bytes(card.encode())
    return {name: folder / name for name in payload} | {
        p.name: p for p in scratch.iterdir()
    }, licence


def _respect(remote: "Repository", files: Files, licence: str) -> Files:
    """`files`, less a card that would replace the user's. Another kind of model is not replaced."""
    source = f"{HUB}{remote.name}@{remote.commit}"
    if ({CONFIG, MANIFEST} | files.keys() - {CARD}) & set(remote.files):
        try:
            same = {CONFIG, MANIFEST} & files.keys() & set(peek_at_hub(source)[1])
        except NotAModel:
            same = set()
        if not same:
            kind = "bundle" if MANIFEST in files else "model folder"
            raise ZooError(
                f"{remote.name} holds something other than a plugzoo {kind}, so it is left alone. "
                "Choose another repository."
            )
    if CARD in remote.files and _card.details(files[CARD].read_text("utf-8")) is not None:
        theirs = _read_card(fetch(HUB + remote.name, remote.commit, {CARD: FileInfo()}))
        if _is_users(theirs, licence, remote.name):
            return {name: path for name, path in files.items() if name != CARD}
    return files


def _entry(repo: str, commit: str, files: Files) -> str:
    about = read_about((files.get(MANIFEST) or files[CONFIG]).parent)
    listed = {name: describe_file(path) for name, path in files.items() if name != _card.SAMPLE}
    entry = Entry(**about.about(), source=HUB + repo, revision=commit, files=listed)
    name = repo.partition("/")[2]
    known = listings().get(name)
    if name in presets() or (known and known.entry.source != entry.source):
        name = repo.replace("/", "-")[:100]
    return entry_text(name, entry)


@expected_failures()
def publish(
    model: ModelName,
    repo: str,
    *,
    public: bool = False,
    dry_run: bool = False,
    license: str | None = None,
    sample: Any = None,
) -> Published:
    """Send a model folder or a bundle to OWNER/REPO. The folder itself is not changed.

    `public` applies to a new repository. `license` is for weights that state none. `sample` is
    the input of the card's picture. A dry run makes no request to the repository.
    """
    from zoo._hub import open_repository, repository_name, upload

    repo = repository_name(repo)
    folder = locate(model).folder()
    with tempfile.TemporaryDirectory() as scratch:
        files, licence = _stage(folder, repo, license, sample, Path(scratch))
        if not dry_run:
            remote = open_repository(repo, public)
            files = _respect(remote, files, licence)
        sizes = {name: path.stat().st_size for name, path in sorted(files.items())}
        if dry_run:
            return Published(repo, sizes)
        commit = upload(remote, files)
        return Published(repo, sizes, commit, remote.private, _entry(repo, commit, files))
