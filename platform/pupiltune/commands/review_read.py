from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from pupiltune.console import console, say
from pupiltune.reviewing import sheet, tables
from pupiltune.reviewing.key import Key
from pupiltune.reviewing.ratings import read
from pupiltune_analysis.report.formats import table_files
from pupiltune_analysis.terminal import print_sheet
from pupiltune_spaces.files import write_text


def review_read(review: str | Path, ratings: Sequence[str | Path] = ()) -> dict[str, pa.Table]:
    """Tabulates the raters' files, by default the sheet's own, and returns the `scores` and any `differences`."""
    folder = Path(review).expanduser()
    key = Key.read(folder)
    files = [Path(file).expanduser() for file in ratings] or [folder / sheet.FOLDER / sheet.TABLE]
    sheets = tables.tabulate(key, read(files, key))
    for name, table in sheets.items():
        print_sheet(table, console)
        for suffix, text in table_files(table).items():
            write_text(folder / "tables" / f"{name}.{suffix}", text)
    say(f"Tables: {folder / 'tables'}")
    return {name: pa.Table.from_pylist(table.records) for name, table in sheets.items()}
