"""A sheet as Markdown, CSV and LaTeX."""

import html
import io
import re

from pupiltune_analysis.csv_text import write_rows
from pupiltune_analysis.report import latex
from pupiltune_analysis.sheet import Sheet, Strong


def table_files(sheet: Sheet) -> dict[str, str]:
    """The text of each format, by suffix."""
    return {"md": _markdown(sheet), "csv": _csv(sheet), "tex": latex.render(sheet)}


def _markdown(sheet: Sheet) -> str:
    def line(cells: list[str]) -> str:
        marked = (f"**{_plain(cell)}**" if isinstance(cell, Strong) else _plain(cell) for cell in cells)
        return f"| {' | '.join(marked)} |"

    rule = "|" + ":--|" * sheet.text_columns + "--:|" * (len(sheet.header) - sheet.text_columns)
    table = "\n".join([line(sheet.header), rule, *map(line, sheet.rows)])
    notes = [f"*{_plain(note)}*" for note in sheet.notes]
    return "\n\n".join([f"**{_plain(sheet.caption)}**", table, *notes]) + "\n"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _csv(sheet: Sheet) -> str:
    text = io.StringIO()
    write_rows(text, [list(sheet.records[0]), *(list(record.values()) for record in sheet.records)])
    return text.getvalue()
