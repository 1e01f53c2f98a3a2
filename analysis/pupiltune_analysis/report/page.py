"""Puts the report together."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import jinja2

from pupiltune_analysis import score_sheets, wording
from pupiltune_analysis.answer import answer, caveats, findings, table_caveats
from pupiltune_analysis.report import record
from pupiltune_analysis.report.figures import classification, curves, overlays, search, verdicts
from pupiltune_analysis.report.figures.style import Chart, house_style
from pupiltune_analysis.report.folder import Picture, ReportFolder
from pupiltune_analysis.report.privacy import anonymous
from pupiltune_analysis.results import Results
from pupiltune_analysis.sheet import Sheet, Strong
from pupiltune_analysis.summary import Summary, TableSummary, summarise
from pupiltune_analysis.table_sheets import (
    class_sheet,
    further_sheets,
    latency_sheet,
    macro_sheet,
    tag_sheet,
    tests_sheet,
)
from pupiltune_spaces.places import Place


@dataclass(frozen=True)
class _TablePart:
    title: str
    findings: list[str]
    caveats: list[str]
    shown: list[tuple[Sheet, str]]
    """Each with the path of its files."""
    folded: dict[str, tuple[Sheet, str]]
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
            "Generated images": _pictures(classification.generated(summary), files),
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
    shown = [
        (name, macro_sheet(table)),
        *((f"{name} operating point", sheet) for sheet in further_sheets(table)),
    ]
    folded = {
        "Per class": (f"{name} classes", class_sheet(table)),
        "By tag": (f"{name} tags", tag_sheet(table)),
        "Every test": (f"{name} tests", tests_sheet(table)),
        "Latency": (f"{name} latency", latency_sheet(table)),
    }
    return _TablePart(
        name,
        findings(table),
        table_caveats(table),
        [(sheet, files.add_table(stem, sheet)) for stem, sheet in shown if sheet.rows],
        {
            title: (sheet, files.add_table(stem, sheet))
            for title, (stem, sheet) in folded.items()
            if sheet.rows
        },
        _pictures([*verdicts.charts(table), *classification.charts(table)], files),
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
