"""CSV in which a name such as `=1+1` stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA = re.compile(r"'*[=+\-@\s]")


def write_rows(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    csv.writer(file).writerows([_defuse(cell) for cell in row] for row in rows)


def _defuse(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def restore(cell: str) -> str:
    """The text as it was before `write_rows`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
