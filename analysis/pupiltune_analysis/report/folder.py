"""Writes a report's files, and removes those that an earlier report left and this one has not."""

import base64
import re
from dataclasses import dataclass

from pupiltune_analysis.report.figures.style import Chart, render
from pupiltune_analysis.report.formats import table_files
from pupiltune_analysis.sheet import Sheet
from pupiltune_spaces.files import write_bytes, write_text
from pupiltune_spaces.places import Place

# Users may keep their own files beside ours, so only what this list names is ever removed.
_LIST = ".report-files"


@dataclass(frozen=True)
class Picture:
    source: str
    """The PNG as a data URL."""
    caption: str
    stem: str
    width: int


class ReportFolder:
    def __init__(self, path: Place) -> None:
        self._path = path
        self._written: list[str] = []

    def add_table(self, name: str, sheet: Sheet) -> str:
        """Returns the files' path without a suffix."""
        stem = self._stem("tables", name)
        for suffix, text in table_files(sheet).items():
            self._write(f"{stem}.{suffix}", text.encode())
        return stem

    def add_figure(self, chart: Chart) -> Picture:
        stem, files = self._stem("figures", chart.name), render(chart.figure)
        for suffix, content in files.items():
            self._write(f"{stem}.{suffix}", content)
        source = f"data:image/png;base64,{base64.b64encode(files['png']).decode()}"
        return Picture(source, chart.caption, stem, round(chart.figure.get_figwidth() * 104))

    def finish(self, page: str) -> Place:
        listing = self._path / _LIST
        earlier = set(listing.read_bytes().decode().splitlines()) if listing.exists() else set()
        stale = earlier - set(self._written)
        for kind in ("tables", "figures"):
            for file in (self._path / kind).glob("*"):
                if f"{kind}/{file.name}" in stale:
                    file.unlink(missing_ok=True)
        write_text(listing, "\n".join(self._written))
        write_text(self._path / "report.html", page)
        return self._path / "report.html"

    def _stem(self, kind: str, name: str) -> str:
        """A name that every file system and LaTeX's `\\input` take, and that no other file here has."""
        spelt = name.lower().replace("λ", "lambda").replace("α", "alpha")
        plain = "-".join(re.findall(r"[a-z0-9]+", spelt))[:80] or "table"
        taken = {file.rpartition(".")[0] for file in self._written}
        stem, number = f"{kind}/{plain}", 1
        while stem in taken:
            number += 1
            stem = f"{kind}/{plain}-{number}"
        return stem

    def _write(self, name: str, content: bytes) -> None:
        write_bytes(self._path / name, content)
        self._written.append(name)
