"""What all readers share: text, tables, optional libraries, and errors that name the file."""

import csv
import importlib
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from types import ModuleType
from typing import Any

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.findings import Problem

HEADER_WITHIN = 20  # lines; spreadsheets put titles above the header


@contextmanager
def reading(path: str, kind: str) -> Iterator[None]:
    """Turns whatever a decoder raises on a damaged file into a problem that names the file."""
    try:
        yield
    except Problem:
        raise
    except UnicodeDecodeError:
        raise Problem("Text files must be UTF-8. Save them as UTF-8.", f"{path} is not") from None
    except RecursionError:
        rule = "JSON may be nested at most a few hundred levels deep. Export it again."
        raise Problem(rule, f"{path} is nested deeper") from None
    except Exception as error:  # each library has errors of its own, and few share a base
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        rule = f"These files cannot be read as {kind}. Export them again, or remove them."
        raise Problem(rule, f"{path}: {cause:.200}") from None


def optional(module: str, extra: str, path: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Problem(f"These files need an extra: pip install 'pupiltune[{extra}]'.", path) from None


def read_json(path: str) -> Any:
    with reading(path, "JSON"):
        return json.loads(limits.read_bytes(path))


def read_lines(path: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    lines = limits.read_bytes(path).decode("utf-8-sig").splitlines()
    return ((number, line.strip()) for number, line in enumerate(lines, 1) if line.strip())


def column_key(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def whole_number(cell: str) -> str:
    """A column of numbers with gaps is often saved as 1.0 and 2.0."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def read_table(path: str, one_of: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows of a CSV file; nothing, unless its header has a column in `one_of`."""
    csv.field_size_limit(limits.FILE_BYTES)
    with reading(path, "CSV"):
        lines = io.StringIO(limits.read_bytes(path).decode("utf-8-sig"), newline=None)
        for above, line in enumerate(islice(lines, HEADER_WITHIN)):
            headers = {mark: next(csv.reader([line], delimiter=mark), []) for mark in ",;\t|"}
            mark = max(headers, key=lambda mark: len(headers[mark]))
            header = [column_key(cell) for cell in headers[mark]]
            if any(key in one_of for key in header):
                yield from _rows(lines, mark, header, above + 1)
                return


def _rows(
    lines: io.StringIO, mark: str, header: list[str], above: int
) -> Iterator[tuple[int, dict[str, str]]]:
    if repeated := [key for key in header if key and header.count(key) > 1]:
        raise ValueError(f"two columns are named {repeated[0]}")
    rows = csv.reader(lines, delimiter=mark, skipinitialspace=True, strict=True)
    for row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise ValueError(f"line {above + rows.line_num} has more cells than the header")
        if any(cells) and [column_key(cell) for cell in cells] != header:
            yield above + rows.line_num, dict(zip(header, cells + [""] * len(header), strict=False))
