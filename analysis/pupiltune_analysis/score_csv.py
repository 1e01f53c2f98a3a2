"""Scores as CSV, also after a spreadsheet has saved the file again."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from pupiltune_analysis.csv_text import restore, write_rows
from pupiltune_analysis.score_schema import SCHEMA, VERSION, VERSION_KEY, check_columns, check_version
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place

_HEADER = re.compile(r"^(?=.*\bimage\b)(?=.*\bdice\b).*?([,;\t|])", re.IGNORECASE | re.MULTILINE)
_WHOLE = re.compile(r"(-?\d{1,18})([.,]00?)?")
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_TYPES = {field.name: field.type for field in SCHEMA} | {VERSION_KEY: pa.int64()}


def write_score_csv(scores: pa.Table, path: Path) -> None:
    rows = ([*row.values(), VERSION] for batch in scores.to_batches(10_000) for row in batch.to_pylist())
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, chain([[*scores.column_names, VERSION_KEY]], rows))


def read_score_csv(path: Place) -> pa.Table:
    lines = _lines(path)
    _, header = next(lines)
    names = [name.strip().lower().replace(" ", "_") for name in header]
    check_columns([name for name in names if name], str(path))
    columns: dict[str, list[str | float | None]] = {name: [] for name in names if name}
    for line, cells in lines:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} cells, but the header has {len(names)}. "
                "Put names that hold the separator in quotes, and remove what is not a row of scores."
            )
        for name, cell in zip(names, cells, strict=False):
            if name:
                columns[name].append(_value(cell, name, path, line))
    for version in set(columns.pop(VERSION_KEY, [])) - {None}:
        check_version(str(version), path)
    return pa.table({name: pa.array(cells, _TYPES.get(name, pa.string())) for name, cells in columns.items()})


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


def _value(cell: str, name: str, path: Place, line: int) -> str | float | None:
    kind = _TYPES.get(name, pa.string())
    if kind == pa.string():
        return restore(cell) or None
    cell = cell.strip()
    if cell.lower() in _NO_VALUE:
        return None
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
