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


def _csv_rows(path: Path) -> Iterator[Row]:
    text = read_text(path)
    first = next((line for line in text.splitlines() if line.strip(",;\t ")), "")
    lines = csv.reader(
        io.StringIO(text), delimiter=max(",;\t", key=first.count), skipinitialspace=True
    )
    filled = (cells for cells in lines if "".join(cells).strip())
    try:
        header = next(filled, [])
        file, caption = (
            header.index(_column(header, wanted, f"The header of {path}"))
            for wanted in (_FILE_COLUMNS, _TEXT_COLUMNS)
        )
        for cells in filled:
            where = f"{path}, line {lines.line_num}"
            if "".join(cells[len(header) :]).strip():
                raise ZooError(
                    f"{where} has more cells than the header. Put its caption in quotes."
                )
            cells += [""] * len(header)
            if lines.dialect.delimiter in cells[caption].partition("\n")[2] and text.count('"') % 2:
                raise ZooError(
                    f"{where} ends a caption that runs over other rows. Close its quote."
                )
            yield Row(where, cells[file], [cells[caption]])
    except csv.Error as error:
        raise ZooError(f"{path}, line {lines.line_num}: {error}.") from error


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
