"""Scores as CSV, also after a spreadsheet has saved the file again."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from pupiltune_analysis.csv_text import restore, write_rows
from pupiltune_analysis.score_schema import (
    SCHEMAS,
    TAG,
    VERSION,
    VERSION_KEY,
    check_columns,
    check_version,
    task_of,
)
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place

_HEADER = re.compile(r"^(?=.*\bimage\b)(?=.*\b(?:dice|classes)\b).*?([,;\t|])", re.IGNORECASE | re.MULTILINE)
_WHOLE = re.compile(r"(-?\d{1,18})([.,]00?)?")
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none"}


def write_score_csv(scores: pa.Table, path: Path) -> None:
    records = (record for batch in scores.to_batches(10_000) for record in batch.to_pylist())
    rows = ([*map(_cell, record.values()), VERSION] for record in records)
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, chain([[*scores.column_names, VERSION_KEY]], rows))


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value


def read_score_csv(path: Place) -> pa.Table:
    lines = _lines(path)
    _, header = next(lines)
    names = [_column_name(title.strip()) for title in header]
    check_columns([name for name in names if name], str(path))
    kinds = dict.fromkeys(names, pa.string()) | {VERSION_KEY: pa.int64()}
    kinds |= {field.name: field.type for field in SCHEMAS[task_of(names)]}
    columns: dict[str, list[Any]] = {name: [] for name in names if name}
    for line, cells in lines:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells, but the header has {len(names)}. "
                "Put names that hold the separator in quotes, and remove what is not a row of scores."
            )
        for name, cell in zip(names, cells, strict=False):
            if name:
                columns[name].append(_value(cell, name, kinds[name], path, line))
    for version in set(columns.pop(VERSION_KEY, [])) - {None}:
        check_version(str(version), path)
    return pa.table({name: pa.array(cells, kinds[name]) for name, cells in columns.items()})


def _column_name(title: str) -> str:
    """A tag keeps the spelling that its user gave it."""
    return title if title.startswith(TAG) else title.lower().replace(" ", "_")


def _lines(path: Place) -> Iterator[tuple[int, list[str]]]:
    """The header and the rows under it that are not blank, with their line numbers."""
    try:
        text = io.TextIOWrapper(io.BytesIO(path.read_bytes()), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    header = _HEADER.search(text)
    start, separator = (header.start(), header[1]) if header else (0, ",")
    skipped = text.count("\n", 0, start)
    reader = csv.reader(io.StringIO(text[start:] or "\n"), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if reader.line_num == 1 or any(cell.strip() for cell in cells):
                yield skipped + reader.line_num, cells
    except csv.Error as error:
        line = skipped + reader.line_num
        raise InputError(f"{path}, line {line} is not CSV ({error}). Check its quotes.") from None


def _value(cell: str, name: str, kind: pa.DataType, path: Place, line: int) -> Any:
    if kind == pa.string():
        return restore(cell) or None
    cell = cell.strip()
    if cell.lower() in _NO_VALUE:
        return None
    if pa.types.is_list(kind):
        return _items(cell, kind, f"{path}, line {line}: {name}")
    if kind == pa.int64() and (whole := _WHOLE.fullmatch(cell)):
        return int(whole[1])
    if kind == pa.float64():
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            pass
    raise InputError(
        f"{path}, line {line}: {name} is {cell!r}, but must be a plain "
        f"{'whole ' if kind == pa.int64() else ''}number. Save the column with no thousands separator, "
        "percent sign or unit."
    )


def _items(cell: str, kind: pa.ListType, where: str) -> pa.Array:
    try:
        if isinstance(items := json.loads(cell), list):
            return pa.array(items).cast(kind.value_type)
    except (ValueError, OverflowError, pa.ArrowException):
        pass
    raise InputError(f"{where} is {cell[:40]!r}, but must be a JSON list of {kind.value_type} values.")
