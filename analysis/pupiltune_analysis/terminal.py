"""Scores, comparisons and a study's results in the terminal. No text is ever parsed as markup."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pupiltune_analysis import score_sheets, wording
from pupiltune_analysis.answer import answer, caveats
from pupiltune_analysis.comparison import Comparison
from pupiltune_analysis.grids import grid_of
from pupiltune_analysis.grids.classification import ClassificationGrid
from pupiltune_analysis.metrics import MACRO
from pupiltune_analysis.results import Results
from pupiltune_analysis.score_schema import conform
from pupiltune_analysis.sheet import Sheet, Strong
from pupiltune_analysis.summary import Summary, summarise
from pupiltune_analysis.table_sheets import macro_sheet
from pupiltune_analysis.tags import grids_by_tag, tags_left_out


def print_scores(scores: pa.Table, *, per_volume: bool = False, console: Console | None = None) -> None:
    """For each split, by class and by tag."""
    scores = conform(scores, "The table of scores")
    for split in pc.unique(scores["split"]):
        own = scores.filter(pc.is_in(scores["split"], pa.array([split])))
        for sheet in _score_sheets(own, split.as_py() or "Scores", per_volume=per_volume):
            print_sheet(sheet, console or Console())


def _score_sheets(scores: pa.Table, title: str, *, per_volume: bool) -> Iterator[Sheet]:
    grid = grid_of(scores, per_volume=per_volume)
    words = grid.words
    for number, (view, columns) in enumerate(words.views.items()):
        rows = [
            [score_sheets.class_title(name, words), *score_sheets.cells(grid, columns, name)]
            for name in (*grid.listed_classes, MACRO)
        ]
        caption = f"{title}: {view if number else score_sheets.extent(grid)}"
        notes = score_sheets.score_notes([grid]) if words.has_intervals else []
        yield Sheet(caption, ["Class", *map(words.title, columns)], rows, notes=notes)
    if isinstance(grid, ClassificationGrid):
        yield score_sheets.confusion_sheet(grid, title)
    rows = [
        [str(tag), f"{len(part.names):,}", *score_sheets.cells(part, words.by_tag, MACRO)]
        for tag, part in grids_by_tag(scores, per_volume=per_volume).items()
    ]
    header = ["Tag", f"{grid.unit.capitalize()}s", *map(words.title, words.by_tag)]
    yield Sheet(f"{title}: by tag", header, rows, notes=tags_left_out(scores))


def print_comparison(
    comparison: Comparison, name_a: str, name_b: str, console: Console | None = None
) -> None:
    console = console or Console()
    console.print(Text(comparison.sentence(name_a, name_b), "bold"))
    for caveat in comparison.caveats:
        console.print(Text(caveat, "yellow"))
    shown = [found for found in (comparison, *comparison.details) if found.metric != "iou"]
    names = [[found.title, score_sheets.class_title(found.class_name, found.words)] for found in shown]
    seeds = " and ".join(dict.fromkeys(map(str, (comparison.seeds_a, comparison.seeds_b))))
    verdicts = Sheet(
        f"{name_a} − {name_b}, over seeds ({seeds}) and groups ({comparison.groups})",
        ["Metric", "Class", *score_sheets.VERDICT_HEADER],
        [[*name, *score_sheets.verdict_cells(found)] for name, found in zip(names, shown, strict=True)],
        text_columns=2,
    )
    per_image = Sheet(
        f"The usual tests, over {wording.counted(comparison.units, comparison.unit)}",
        ["Metric", "Class", *score_sheets.SIDE_HEADER],
        [
            [*name, *cells]
            for name, cells in zip(names, map(score_sheets.side_cells, shown), strict=True)
            if set(cells) != {wording.NONE}
        ],
        text_columns=2,
        notes=score_sheets.side_notes(comparison.words, comparison.unit),
    )
    by_tag = Sheet(
        f"{comparison.words.heading} by tag",
        ["Tag", *score_sheets.VERDICT_HEADER],
        [[str(tag), *score_sheets.verdict_cells(found)] for tag, found in comparison.by_tag.items()],
    )
    for sheet in (verdicts, by_tag, per_image):
        if sheet.rows:
            print_sheet(sheet, console)


def print_results(results: Results | Summary, console: Console | None = None) -> None:
    """The answer in a sentence, then each table in brief."""
    console, summary = console or Console(), summarise(results)
    console.print(Text(" ".join(answer(summary)), "bold"))
    for caveat in caveats(summary):
        console.print(Text(caveat, "yellow"))
    for table in summary.tables:
        columns = table.words.brief[: 1 if console.width < 110 else None]
        sheet = macro_sheet(table, columns=columns).without(
            "Reference", f"Published {summary.headline.title}"
        )
        print_sheet(replace(sheet, notes=table.remarks), console)


def print_sheet(sheet: Sheet, console: Console) -> None:
    sheet = sheet.without_empty_columns()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(sheet.header):
        words = index < sheet.text_columns
        table.add_column(Text(title), justify="left" if words else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*(Text(cell, "bold" if isinstance(cell, Strong) else "") for cell in row))
    if sheet.rows:
        console.print(Text(f"\n{sheet.caption}", "italic"))
        console.print(table)
    for note in sheet.notes:
        console.print(Text(note, "dim"))
