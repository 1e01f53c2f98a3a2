"""The three views of a study's table: macro scores, scores per class, and every test."""

from typing import Any

from pupiltune_analysis import score_sheets, wording
from pupiltune_analysis.grid import MACRO, METRICS, ScoreGrid
from pupiltune_analysis.sheet import Sheet, Strong
from pupiltune_analysis.summary import RowSummary, TableSummary

_VERDICT_KEYS = ("difference", "ci_low", "ci_high", "p_value", "p_holm")
_TEST_KEYS = (*_VERDICT_KEYS, "degrees_of_freedom", "paired_t", "paired_t_p", "wilcoxon_p", "effect_size")


def macro_sheet(table: TableSummary) -> Sheet:
    references = {row.plan.reference for row in table.rows if row.verdict}
    against = _references_in_words(table)
    rows, records = [], []
    for row in table.rows:
        plan, verdict = row.plan, row.verdict
        scores = score_sheets.score_cells(row.grid, MACRO) if row.grid else [wording.NONE] * 5
        tests = score_sheets.verdict_cells(verdict)
        if plan.label in references and not verdict:
            tests[0] = "reference"
        named = (plan.reference or "") if verdict and not against else ""
        published = "" if plan.published is None else wording.setting(plan.published)
        rows.append([plan.label, named, *scores, *tests, published])
        records.append(
            {"setting": plan.label, "split": table.split, **_score_record(row.grid, MACRO)}
            | {"reference": plan.reference, **{key: verdict and verdict[key] for key in _VERDICT_KEYS}}
            | {"published_dice": plan.published}
        )
    header = [
        "Setting",
        "Reference",
        *score_sheets.SCORE_HEADER,
        *score_sheets.VERDICT_HEADER,
        "Published Dice",
    ]
    notes = _score_notes(table)
    if references:
        notes.append(
            f"Differences are in macro Dice against {against or 'the reference'}, with seeds and groups as "
            "the units that vary. Bold: p < 0.05 after Holm's correction over this table. Intervals are not "
            "corrected."
        )
    if any(row.plan.published is not None for row in table.rows):
        source = table.plan.published_in or "the literature"
        notes.append(f"Published Dice is quoted from {source}: measured on other runs and data, not here.")
    sheet = Sheet(_caption(table, "macro scores"), header, rows, 2, [*notes, *table.remarks], records)
    return sheet.without_empty_columns()


def class_sheet(table: TableSummary) -> Sheet:
    scored = [(row, row.grid) for row in table.rows if row.grid]
    classes = list(dict.fromkeys(name for _, grid in scored for name in grid.classes))
    names = [*classes, MACRO]
    rows = [
        [metric.title, row.plan.label, *(_marked_cell(row, grid, key, name) for name in names)]
        for key, metric in METRICS.items()
        for row, grid in scored
    ]
    for index, title in enumerate(score_sheets.SCORE_HEADER[len(METRICS) :]):
        rows += [
            [title, row.plan.label, *(score_sheets.structure_cells(grid, name)[index] for name in names)]
            for row, grid in scored
        ]
    records = [
        {"setting": row.plan.label, "class": name, **_score_record(grid, name)}
        for row, grid in scored
        for name in classes
    ]
    notes = _score_notes(table)
    if any(row.verdict for row in table.rows):
        notes.append("Bold: differs from its reference with p < 0.05, after Holm's correction.")
    return Sheet(
        _caption(table, "per class"), ["Metric", "Setting", *classes, "Macro"], rows, 2, notes, records
    )


def tests_sheet(table: TableSummary) -> Sheet:
    found = [
        (row.plan, comparison)
        for metric in METRICS
        for row in table.rows
        for comparison in row.comparisons
        if comparison.metric == metric
    ]
    rows = [
        [
            METRICS[comparison.metric].title,
            plan.label,
            score_sheets.class_title(comparison.class_name),
            *score_sheets.verdict_cells(comparison),
            *score_sheets.per_image_cells(comparison),
        ]
        for plan, comparison in found
    ]
    records = [
        {"setting": plan.label, "reference": plan.reference, "metric": comparison.metric}
        | {"class": comparison.class_name, "macro": comparison.class_name is MACRO}
        | {key: comparison[key] for key in (*_TEST_KEYS, "seeds_a", "seeds_b", "groups", "units")}
        for plan, comparison in found
    ]
    notes = [
        "Each setting minus its reference. The interval and p (Holm) take seeds and groups as the units that "
        "vary. For each metric, Holm's correction runs over the table's macro tests, and apart from them "
        "over its per-class tests. Lower HD95 is better.",
        score_sheets.PER_IMAGE_NOTE.format(unit=found[0][1].unit if found else "image"),
    ]
    header = ["Metric", "Setting", "Class", *score_sheets.VERDICT_HEADER, *score_sheets.PER_IMAGE_HEADER]
    return Sheet(_caption(table, "tests"), header, rows, 3, notes, records)


def _references_in_words(table: TableSummary) -> str | None:
    """What the rows are tested against, if a phrase can say it and so spare the table a column."""
    references = {row.plan.reference for row in table.rows if row.verdict}
    if len(references) == 1:
        return references.pop()
    above = None
    for row in table.rows:
        if row.verdict and (row.plan.reference != above or row.plan.label in references):
            return None
        above = row.plan.label if row.plan.label in references else above
    return "the nearest reference above"


def _marked_cell(row: RowSummary, grid: ScoreGrid, metric: str, name: str | None) -> str:
    cell = score_sheets.metric_cell(grid, metric, name)
    differs = any(c.significant for c in row.comparisons if (c.metric, c.class_name) == (metric, name))
    return Strong(cell) if differs else cell


def _score_record(grid: ScoreGrid | None, name: str | None) -> dict[str, Any]:
    record: dict[str, Any] = {"seeds": len(grid.seeds) if grid else 0}
    for metric in METRICS:
        values = grid.by_seed(metric, name) if grid else None
        record[metric] = float(values.mean()) if values is not None and len(values) else None
        record[f"{metric}_sd"] = float(values.std(ddof=1)) if values is not None and len(values) > 1 else None
    return record | {
        f"{key}_structures": grid and grid.count(key, name) for key in ("labeled", "missed", "false")
    }


def _caption(table: TableSummary, view: str) -> str:
    extents = {score_sheets.extent(row.grid) for row in table.rows if row.grid}
    return (
        f"{table.plan.name}: {view} on {table.scored_on}{f' ({min(extents)})' if len(extents) == 1 else ''}"
    )


def _score_notes(table: TableSummary) -> list[str]:
    grids = [row.grid for row in table.rows if row.grid]
    if not grids:
        return []
    notes = []
    if any(len(grid.seeds) > 1 for grid in grids):
        notes.append("Mean ± standard deviation over seeds; counts are means over seeds.")
    if grids[0].unit == "volume":
        notes.append("Dice and IoU are pooled over each volume's slices; HD95 and the counts are per slice.")
    notes.append(
        "HD95 is in pixels; a missed structure counts as Dice 0 and the image's diagonal. "
        "A false structure is one predicted where the label has none."
    )
    return notes
