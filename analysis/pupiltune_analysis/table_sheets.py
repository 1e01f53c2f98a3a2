"""The views of a study's table: overall, by class, by tag, every test, and latency."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pupiltune_analysis import score_sheets, wording
from pupiltune_analysis.comparison import Comparison
from pupiltune_analysis.grids import Grid
from pupiltune_analysis.metrics import COUNTS, MACRO, Vocabulary
from pupiltune_analysis.sheet import Sheet, Strong
from pupiltune_analysis.summary import RowSummary, TableSummary

LIVE_MS = 33
_VERDICT_KEYS = ("difference", "ci_low", "ci_high", "p_value", "p_holm")
_SIDE_KEYS = ("paired_t", "paired_t_p", "wilcoxon_p", "effect_size", "delong_z", "delong_p")
_LATENCIES = ("latency_median_ms", "latency_p99_ms")


def macro_sheet(table: TableSummary, columns: Sequence[str] = ()) -> Sheet:
    """By default with the columns of the task's first view."""
    words, references = table.words, {row.plan.reference for row in table.rows if row.verdict}
    view, against = next(iter(words.views)), _references_in_words(table)
    columns, rows, records = columns or words.views[view], [], []
    for row in table.rows:
        plan, verdict = row.plan, row.verdict
        tests = score_sheets.verdict_cells(verdict)
        if plan.label in references and not verdict:
            tests[0] = "reference"
        named = (plan.reference or "") if verdict and not against else ""
        published = "" if plan.published is None else wording.setting(plan.published)
        rows.append([plan.label, named, *score_sheets.cells(row.grid, columns, MACRO), *tests, published])
        records.append(
            {"setting": plan.label, "split": table.split, **_score_record(row.grid, MACRO, words)}
            | {
                "reference": plan.reference,
                **_verdict_record(verdict),
                f"published_{columns[0]}": plan.published,
            }
        )
    published = f"Published {words.title(columns[0])}"
    header = ["Setting", "Reference", *map(words.title, columns), *score_sheets.VERDICT_HEADER, published]
    notes = _score_notes(table)
    if references:
        notes.append(
            f"Differences are in {words.headline} against {against or 'the reference'}, with seeds and groups as "
            "the units that vary. Bold: p < 0.05 after Holm's correction over this table. Intervals are not "
            "corrected."
        )
    if any(row.plan.published is not None for row in table.rows):
        source = table.plan.published_in or "the literature"
        notes.append(f"{published} is quoted from {source}: measured on other runs and data, not here.")
    sheet = Sheet(_caption(table, view), header, rows, 2, [*notes, *table.remarks], records)
    return sheet.without_empty_columns()


def further_sheets(table: TableSummary) -> list[Sheet]:
    """The task's views after the first."""
    words, scored = table.words, [row for row in table.rows if row.grid]
    records = [{"setting": row.plan.label, **_score_record(row.grid, MACRO, words)} for row in scored]
    return [
        Sheet(
            _caption(table, view),
            ["Setting", *map(words.title, columns)],
            [[row.plan.label, *(_marked_cell(row, column, MACRO) for column in columns)] for row in scored],
            notes=_score_notes(table) + _bold_notes(table),
            records=records,
        ).without_empty_columns()
        for view, columns in list(words.views.items())[1:]
    ]


def class_sheet(table: TableSummary) -> Sheet:
    words, scored = table.words, [row for row in table.rows if row.grid]
    classes = list(dict.fromkeys(name for row in scored if row.grid for name in row.grid.listed_classes))
    rows = [
        [words.title(column), row.plan.label, *cells]
        for column in words.columns
        for row in scored
        if set((cells := [_marked_cell(row, column, name) for name in (*classes, MACRO)])[:-1])
        - {wording.NONE}
    ]
    records = [
        {"setting": row.plan.label, "class": name, **_score_record(row.grid, name, words)}
        for row in scored
        for name in classes
    ]
    header, notes = ["Metric", "Setting", *classes, words.overall], _score_notes(table) + _bold_notes(table)
    return Sheet(_caption(table, "per class"), header, rows, 2, notes, records)


def tag_sheet(table: TableSummary) -> Sheet:
    words, tags = table.words, dict.fromkeys(tag for row in table.rows for tag in row.by_tag)
    parts = [(tag, row, row.by_tag[tag]) for tag in tags for row in table.rows if tag in row.by_tag]
    rows = [
        [
            *(str(tag), row.plan.label, f"{len(grid.names):,}"),
            *score_sheets.cells(grid, words.by_tag, MACRO),
            *score_sheets.verdict_cells(row.tag_verdicts.get(tag)),
        ]
        for tag, row, grid in parts
    ]
    records = [
        {"tag": tag.name, "value": tag.value, "setting": row.plan.label, "units": len(grid.names)}
        | _score_record(grid, MACRO, words)
        | _verdict_record(row.tag_verdicts.get(tag))
        for tag, row, grid in parts
    ]
    units = f"{parts[0][2].unit.capitalize()}s" if parts else ""
    header = ["Tag", "Setting", units, *map(words.title, words.by_tag), *score_sheets.VERDICT_HEADER]
    tested = (
        f"Differences are in {words.headline} against the reference, with Holm's correction over this table."
    )
    notes = _score_notes(table) + ([tested] if any(row.tag_verdicts for row in table.rows) else [])
    return Sheet(_caption(table, "by tag"), header, rows, 2, notes, records).without_empty_columns()


def tests_sheet(table: TableSummary) -> Sheet:
    found = [
        (row.plan, comparison)
        for metric in table.words.metrics
        for row in table.rows
        for comparison in row.comparisons
        if comparison.metric == metric
    ]
    rows = [
        [
            comparison.title,
            plan.label,
            score_sheets.class_title(comparison.class_name, table.words),
            *score_sheets.verdict_cells(comparison),
            *score_sheets.side_cells(comparison),
        ]
        for plan, comparison in found
    ]
    side_keys = [key for key in _SIDE_KEYS if any(comparison[key] is not None for _, comparison in found)]
    keys = (*_VERDICT_KEYS, "degrees_of_freedom", *side_keys, "seeds_a", "seeds_b", "groups", "units")
    records = [
        {"setting": plan.label, "reference": plan.reference, "metric": comparison.metric}
        | {"class": comparison.class_name, "macro": comparison.class_name is MACRO}
        | {key: comparison[key] for key in keys}
        for plan, comparison in found
    ]
    notes = [
        "Each setting minus its reference. The interval and p (Holm) take seeds and groups as the units that "
        "vary. For each metric, Holm's correction runs over the table's macro tests, and apart from them "
        "over its per-class tests.",
        *score_sheets.side_notes(table.words, found[0][1].unit if found else "image"),
    ]
    header = ["Metric", "Setting", "Class", *score_sheets.VERDICT_HEADER, *score_sheets.SIDE_HEADER]
    return Sheet(_caption(table, "tests"), header, rows, 3, notes, records).without_empty_columns()


def latency_sheet(table: TableSummary) -> Sheet:
    records: list[dict[str, Any]] = [
        {"setting": row.plan.label, "hardware": "; ".join(sorted({trial["hardware"] for trial in timed}))}
        | {key: float(np.median([trial[key] for trial in timed])) for key in _LATENCIES}
        for row in table.rows
        if (timed := [trial for trial in row.trials if trial.get(_LATENCIES[0]) is not None])
    ]
    rows = [
        [
            label,
            hardware,
            wording.number(median, 1),
            wording.number(slow, 1),
            "yes" if slow <= LIVE_MS else "no",
        ]
        for label, hardware, median, slow in map(dict.values, records)
    ]
    header = ["Setting", "Hardware", "Median (ms)", "99th percentile (ms)", f"Within {LIVE_MS} ms"]
    note = (
        f"One frame at a time through torch, as the median over runs; live video leaves {LIVE_MS} ms. Other runs may have "
        "shared the hardware. The command evaluate times a model on its own."
    )
    return Sheet(f"{table.plan.name}: latency per frame", header, rows, 2, [note], records)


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


def _marked_cell(row: RowSummary, column: str, name: str | None) -> str:
    cell = score_sheets.cell(row.grid, column, name)
    differs = any(c.significant for c in row.comparisons if (c.metric, c.class_name) == (column, name))
    return Strong(cell) if differs else cell


def _bold_notes(table: TableSummary) -> list[str]:
    tested = any(row.verdict for row in table.rows)
    return ["Bold: differs from its reference with p < 0.05, after Holm's correction."] if tested else []


def _verdict_record(verdict: Comparison | None) -> dict[str, Any]:
    return {key: verdict and verdict[key] for key in _VERDICT_KEYS}


def _score_record(grid: Grid | None, name: str | None, words: Vocabulary) -> dict[str, Any]:
    record: dict[str, Any] = {"seeds": len(grid.seeds) if grid else 0}
    for metric in words.metrics:
        values = grid.by_seed(metric, name) if grid else np.empty(0)
        record[metric] = float(values.mean()) if len(values) else None
        record[f"{metric}_sd"] = float(values.std(ddof=1)) if len(values) > 1 else None
        if words.has_intervals:
            interval = grid.interval(metric, name) if grid and len(values) else None
            record[f"{metric}_low"], record[f"{metric}_high"] = interval or (None, None)
    counts = ("labeled", *COUNTS) if COUNTS[0] in words.columns else ()
    return record | {f"{key}_{words.things}": grid and grid.count(key, name) for key in counts}


def _caption(table: TableSummary, view: str) -> str:
    extents = {score_sheets.extent(row.grid) for row in table.rows if row.grid}
    return (
        f"{table.plan.name}: {view} on {table.scored_on}{f' ({min(extents)})' if len(extents) == 1 else ''}"
    )


def _score_notes(table: TableSummary) -> list[str]:
    return score_sheets.score_notes([row.grid for row in table.rows if row.grid])
