"""Reading captions from `metadata.csv`, `metadata.jsonl` and `.txt` files."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from zoo.plugin import ZooError

_FILE_COLUMNS = ("file_name", "filename", "file", "image", "path")
_TEXT_COLUMNS = ("text", "caption", "captions", "prompt")


class Row(NamedTuple):
    where: str  # the file and line, for messages
    file: str
    captions: list[str]


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ZooError(f"{path} is not UTF-8. Save it as that.") from error


def _spelling(name: str) -> str:
    return "_".join(name.lower().split())


def _column(names: Iterable[str], wanted: tuple[str, ...], where: str) -> str:
    found = [name for name in names if _spelling(name) in wanted]
    if len(found) != 1:
        has = " and ".join(found) or "none"
        raise ZooError(f"{where} needs exactly one of {', '.join(wanted)}. It has {has}.")
    return found[0]


def _csv_records(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each row that is not empty, with the line where it starts."""
    text, line = read_text(path), 1
    first = next((row for row in text.splitlines() if row.strip(",;\t ")), "")
    delimiter = max(",;\t", key=first.count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield f"{path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ZooError(f"{path}, line {line}: {error}. Check its quotes.") from error


def _csv_rows(path: Path) -> Iterator[Row]:
    records = _csv_records(path)
    where, header = next(records, (str(path), []))
    file, caption = (
        header.index(_column(header, n, where)) for n in (_FILE_COLUMNS, _TEXT_COLUMNS)
    )
    for where, cells in records:
        if "".join(cells[len(header) :]).strip():
            raise ZooError(f"{where} has more cells than the header. Put its caption in quotes.")
        cells += [""] * len(header)
        yield Row(where, cells[file], [cells[caption]])


def _jsonl_row(line: str, where: str) -> Row:
    try:
        record: Any = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ZooError(f"{where} is not JSON: {error}.") from error
    if not isinstance(record, dict):
        raise ZooError(f"{where} is not a JSON object.")
    file, text = (record[_column(record, names, where)] for names in (_FILE_COLUMNS, _TEXT_COLUMNS))
    captions = text if isinstance(text, list) else [text]
    if not captions or not all(isinstance(value, str) for value in (file, *captions)):
        raise ZooError(f"{where} needs a file name, and a caption or a list of them, as text.")
    return Row(where, file, captions)


def table_rows(path: Path) -> Iterator[Row]:
    if path.suffix.lower() == ".csv":
        return _csv_rows(path)
    lines = enumerate(read_text(path).split("\n"), 1)
    return (_jsonl_row(line, f"{path}, line {number}") for number, line in lines if line.strip())
