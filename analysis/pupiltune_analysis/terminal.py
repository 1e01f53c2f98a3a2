"""Scores, comparisons and a study's results in the terminal. No text is ever parsed as markup."""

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
from pupiltune_analysis.grid import MACRO, METRICS, ScoreGrid
from pupiltune_analysis.results import Results
from pupiltune_analysis.score_schema import conform
from pupiltune_analysis.sheet import Sheet, Strong
from pupiltune_analysis.summary import Summary, summarise
from pupiltune_analysis.table_sheets import macro_sheet


def print_scores(scores: pa.Table, *, per_volume: bool = False, console: Console | None = None) -> None:
    """One table per split."""
    scores = conform(scores, "The table of scores")
    for split in pc.unique(scores["split"]):
        grid = ScoreGrid.of(
            scores.filter(pc.is_in(scores["split"], pa.array([split]))), per_volume=per_volume
        )
        rows = [
            [score_sheets.class_title(name), *score_sheets.score_cells(grid, name)]
            for name in (*grid.classes, MACRO)
        ]
        caption = f"{split.as_py() or 'Scores'}: {score_sheets.extent(grid)}"
        _print_sheet(Sheet(caption, ["Class", *score_sheets.SCORE_HEADER], rows), console or Console())


def print_comparison(
    comparison: Comparison, name_a: str, name_b: str, console: Console | None = None
) -> None:
    console = console or Console()
    console.print(Text(comparison.sentence(name_a, name_b), "bold"))
    for caveat in comparison.caveats:
        console.print(Text(caveat, "yellow"))
    shown = [found for found in (comparison, *comparison.details) if found.metric != "iou"]
    names = [[METRICS[found.metric].title, score_sheets.class_title(found.class_name)] for found in shown]
    seeds = " and ".join(dict.fromkeys(map(str, (comparison.seeds_a, comparison.seeds_b))))
    verdicts = Sheet(
        f"{name_a} − {name_b}, over seeds ({seeds}) and groups ({comparison.groups})",
        ["Metric", "Class", *score_sheets.VERDICT_HEADER],
        [[*name, *score_sheets.verdict_cells(found)] for name, found in zip(names, shown, strict=True)],
        text_columns=2,
    )
    per_image = Sheet(
        f"The paper's test, over {wording.counted(comparison.units, comparison.unit)}",
        ["Metric", "Class", *score_sheets.PER_IMAGE_HEADER],
        [[*name, *score_sheets.per_image_cells(found)] for name, found in zip(names, shown, strict=True)],
        text_columns=2,
        notes=[score_sheets.PER_IMAGE_NOTE.format(unit=comparison.unit)],
    )
    for sheet in (verdicts, per_image):
        _print_sheet(sheet, console)


def print_results(results: Results | Summary, console: Console | None = None) -> None:
    """The answer in a sentence, then each table in brief."""
    console, summary = console or Console(), summarise(results)
    console.print(Text(" ".join(answer(summary)), "bold"))
    for caveat in caveats(summary):
        console.print(Text(caveat, "yellow"))
    for table in summary.tables:
        sheet = macro_sheet(table).without("Reference", "IoU", "Missed", "False structures", "Published Dice")
        if console.width < 110:
            sheet = sheet.without("HD95")
        _print_sheet(replace(sheet, notes=table.remarks), console)


def _print_sheet(sheet: Sheet, console: Console) -> None:
    sheet = sheet.without_empty_columns()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, title in enumerate(sheet.header):
        words = index < sheet.text_columns
        table.add_column(Text(title), justify="left" if words else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*(Text(cell, "bold" if isinstance(cell, Strong) else "") for cell in row))
    console.print(Text(f"\n{sheet.caption}", "italic"))
    console.print(table)
    for note in sheet.notes:
        console.print(Text(note, "dim"))
