"""A folder of pictures with their captions beside them."""

import hashlib
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from zoo.plugin import PictureFiles, TextInput, ZooError, log, picture_files
from zoo_dfgan.data.captioned import Captioned, Example, random_square, shrunk, vocabulary_of
from zoo_dfgan.data.tables import Row, read_text, table_rows

_TABLES = ("metadata.csv", "metadata.jsonl")


def _key(name: str) -> str:
    """A file's name, whichever system wrote it."""
    return posixpath.normpath(unicodedata.normalize("NFC", name.strip().replace("\\", "/")))


def _rows_beside(root: Path, pictures: Sequence[Path]) -> Iterator[Row]:
    for picture in pictures:
        files = (
            picture.with_suffix(suffix) for suffix in (".txt", ".TXT", f"{picture.suffix}.txt")
        )
        if not (file := next(filter(Path.is_file, files), None)):
            raise ZooError(
                f"{picture} has no caption. Put it in {picture.stem}.txt, or put all the captions "
                f"in {' or '.join(_TABLES)}."
            )
        lines = [line for line in read_text(file).split("\n") if line.strip()]
        yield Row(str(file), picture.relative_to(root).as_posix(), lines or [""])


def _captions(root: Path, kind: TextInput, fixed: bool) -> dict[Path, list[str]]:
    if not (pictures := picture_files(root)):
        raise ZooError(f"There are no pictures in {root}.")
    tables = [path for path in root.iterdir() if path.name.lower() in _TABLES]
    if len(tables) > 1:
        raise ZooError(f"{root} has both {tables[0].name} and {tables[1].name}. Keep one.")
    named = {_key(path.relative_to(root).as_posix()): path for path in pictures}
    captions = defaultdict(list)
    for row in table_rows(tables[0]) if tables else _rows_beside(root, pictures):
        if _key(row.file) not in named:
            raise ZooError(f"{row.where} names {row.file!r:.100}, which is no picture in {root}.")
        for text in row.captions:
            if not (words := kind.split(text)):
                raise ZooError(f"{row.where} has an empty caption.")
            if fixed and kind.indices.keys().isdisjoint(words):
                raise ZooError(f"{row.where}: the model knows no word of {text!r:.60}.")
            captions[named[_key(row.file)]].append(" ".join(words))
    if not captions:
        raise ZooError(f"{tables[0]} has no rows.")
    if others := [path for path in pictures if path not in captions]:
        log.warning("Left out %d pictures with no caption, such as %s.", len(others), others[0])
    return dict(sorted(captions.items()))


def captioned_folder(
    root: Path, kind: TextInput, side: int, fixed: bool, scratch: Path | None
) -> Captioned:
    """With `fixed`, the model has its vocabulary already, and each caption needs a word of it."""
    captions = _captions(root, kind, fixed)
    paths = list(captions)
    groups: dict[frozenset[str], int] = {}
    for texts in captions.values():
        groups.setdefault(frozenset(texts), len(groups))

    files = PictureFiles(root, paths, lambda picture: shrunk(picture, side), scratch)

    def draw(indices: Sequence[int], random: Random) -> list[Example]:
        pairs = ((files[index], captions[paths[index]]) for index in indices)
        return [
            Example(random_square(picture, side, random), texts, groups[frozenset(texts)])
            for picture, texts in pairs
        ]

    words = (word for texts in captions.values() for text in texts for word in text.split())
    both = files.fingerprint + ascii(list(captions.values()))
    fingerprint = hashlib.sha256(both.encode()).hexdigest()
    return Captioned(len(paths), draw, vocabulary_of(words), fingerprint, files.version)
