"""Puts the report together."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pupiltune_analysis import score_sheets, wording
from pupiltune_analysis.answer import answer, caveats, findings, table_caveats
from pupiltune_analysis.report import record
from pupiltune_analysis.report.figures import curves, overlays, search, verdicts
from pupiltune_analysis.report.figures.style import Chart, house_style
from pupiltune_analysis.report.folder import Picture, ReportFolder
from pupiltune_analysis.report.privacy import anonymous
from pupiltune_analysis.results import Results
from pupiltune_analysis.sheet import Sheet, Strong
from pupiltune_analysis.summary import Summary, TableSummary, summarise
from pupiltune_analysis.table_sheets import class_sheet, macro_sheet, tests_sheet
from pupiltune_spaces.places import Place


@dataclass(frozen=True)
class _TablePart:
    title: str
    findings: list[str]
    caveats: list[str]
    sheets: dict[str, tuple[Sheet, str]]
    """Each view that has rows, with the path of its files."""
    pictures: list[Picture]


def write_report(results: Results | Summary, folder: Place, *, shareable: bool = False) -> Place:
    """Writes report.html, tables/ and figures/, and returns the page's path.

    With `shareable` they go into `folder/shareable`, without patients' images or any name from the data.
    """
    summary = anonymous(summarise(results)) if shareable else summarise(results)
    files = ReportFolder(folder / "shareable" if shareable else folder)
    with house_style():
        tables = [_table_part(table, files) for table in summary.tables]
        galleries = {
            "Label efficiency": _pictures(curves.label_efficiency(summary), files),
            "The search": _pictures(search.charts(summary), files),
            "Learning curves": _pictures(curves.learning_curves(summary), files),
            "Test frames": _pictures(overlays.charts(summary), files),
        }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["strong"] = lambda cell: isinstance(cell, Strong)
    page = templates.get_template("page.html.jinja").render(
        results=summary.results,
        shareable=shareable,
        answer=answer(summary),
        caveats=caveats(summary),
        facts=_facts(summary),
        chosen=record.chosen_settings(summary) if summary.results.kind == "search" else None,
        tables=tables,
        galleries={title: pictures for title, pictures in galleries.items() if pictures},
        record=record.record_sheets(summary),
    )
    return files.finish(page)


def _table_part(table: TableSummary, files: ReportFolder) -> _TablePart:
    name = table.plan.name
    views = {
        "macro": (name, macro_sheet(table)),
        "classes": (f"{name} classes", class_sheet(table)),
        "tests": (f"{name} tests", tests_sheet(table)),
    }
    sheets = {
        view: (sheet, files.add_table(stem, sheet)) for view, (stem, sheet) in views.items() if sheet.rows
    }
    return _TablePart(
        name, findings(table), table_caveats(table), sheets, _pictures(verdicts.charts(table), files)
    )


def _pictures(charts: Iterable[Chart], files: ReportFolder) -> list[Picture]:
    return [files.add_figure(chart) for chart in charts]


def _facts(summary: Summary) -> list[str]:
    facts = [
        wording.counted(len(summary.trials), "run"),
        f"{record.device_hours(summary.trials)} device-hours",
    ]
    for table in summary.tables[:1]:
        grids = [row.grid for row in table.ranked[:1] if row.grid]
        facts += [f"Scored on {table.scored_on}: {score_sheets.extent(grid)}" for grid in grids]
    return facts
