"""CSV in which a name such as `=1+1` stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

# What a spreadsheet would run as a formula, and what has spaces around it that `restore` would trim.
_FRAGILE = re.compile(r"'*[=+\-@\s]|.*\s\Z", re.DOTALL)


def write_rows(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    csv.writer(file).writerows([_defuse(cell) for cell in row] for row in rows)


def _defuse(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FRAGILE.match(cell) else cell


def restore(cell: str) -> str:
    """The text as it was before `write_rows`."""
    return cell[1:] if cell.startswith("'") and _FRAGILE.match(cell) else cell.strip()
