"""A study's tables with their scores and tests worked out, once for the terminal and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pupiltune_analysis.comparison import Comparison, compare_grids, compare_tags, corrected
from pupiltune_analysis.grids import Grid, grid_of
from pupiltune_analysis.metrics import VOCABULARIES, Vocabulary
from pupiltune_analysis.results import Results, Row, TablePlan
from pupiltune_analysis.tags import Tag, grids_by_tag
from pupiltune_analysis.wording import counted
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import HEADLINES, Headline

Trial = dict[str, Any]


@dataclass
class RowSummary:
    plan: Row
    trials: list[Trial]
    """Those of its runs that have started."""
    scored_runs: list[str]
    grid: Grid | None
    by_tag: dict[Tag, Grid] = field(default_factory=dict)
    comparisons: list[Comparison] = field(default_factory=list)
    tag_verdicts: dict[Tag, Comparison] = field(default_factory=dict)
    mismatched: bool = False
    """Whether its images or classes are not its reference's, as while folds are still running."""

    @cached_property
    def score(self) -> float:
        """The headline; minus infinity with no scores, so that such a row never ranks first."""
        return float(self.grid.headline.mean()) if self.grid else -np.inf

    @property
    def verdict(self) -> Comparison | None:
        """The headline against the reference."""
        return self.comparisons[0] if self.comparisons else None

    @property
    def remarks(self) -> Iterator[str]:
        label, reference = self.plan.label, self.plan.reference
        planned, scored = len(set(self.plan.runs)), len(self.scored_runs)
        if scored < planned:
            failed = sum(trial["status"] == "failed" for trial in self.trials)
            failures = f", {failed} failed" if failed else ""
            yield f"{label}: {scored} of {counted(planned, 'run')} scored{failures}."
        if self.mismatched:
            yield f"{label} is not tested: its images or classes are not those of {reference}."
        if self.grid and self.verdict and self.verdict.seeds_a < len(self.grid.seeds):
            shared = counted(self.verdict.seeds_a, "seed")
            yield f"{label} is tested on the {shared} that {reference} has too."


@dataclass(frozen=True)
class TableSummary:
    plan: TablePlan
    split: str
    rows: list[RowSummary]
    words: Vocabulary

    @property
    def remarks(self) -> list[str]:
        """What is missing from the table, and why."""
        return [remark for row in self.rows for remark in row.remarks]

    @property
    def ranked(self) -> list[RowSummary]:
        """The rows that have scores, best first."""
        return sorted((row for row in self.rows if row.grid), key=lambda row: -row.score)

    @property
    def scored_on(self) -> str:
        return {"test": "the test split", "val": "the validation split"}.get(self.split, self.split)


@dataclass(frozen=True)
class Summary:
    results: Results
    trials: list[Trial]
    tables: list[TableSummary]

    @property
    def headline(self) -> Headline:
        return HEADLINES[self.results.task]


def summarise(results: Results | Summary) -> Summary:
    if isinstance(results, Summary):
        return results
    trials = results.trials.to_pylist()
    by_run = {trial["run"]: trial for trial in trials}
    scores = results.scores.combine_chunks()  # or each `take` would join the chunks anew
    positions = _positions(scores)
    splits = {split for _, split in positions}

    @cache
    def grids_of(runs: tuple[str, ...], split: str) -> tuple[Grid | None, dict[Tag, Grid]]:
        if not runs:
            return None, {}
        own = scores.take(np.concatenate([positions[run, split] for run in runs]))
        if not (grid := _whole_seeds(grid_of(own, per_volume=results.per_volume))):
            return None, {}
        return grid, _of_seeds(grids_by_tag(own, per_volume=results.per_volume), grid)

    tables = []
    for plan in results.tables:
        untested = plan.split == "test" and results.finished and "test" not in splits and "val" in splits
        split = "val" if untested else plan.split
        rows = []
        for row in plan.rows:
            scored = [run for run in dict.fromkeys(row.runs) if (run, split) in positions]
            started = [by_run[run] for run in dict.fromkeys(row.runs) if run in by_run]
            rows.append(RowSummary(row, started, scored, *grids_of(tuple(scored), split)))
        _test_rows(rows, split)
        tables.append(TableSummary(plan, split, rows, VOCABULARIES[results.task]))
    return Summary(results, trials, tables)


def _positions(scores: pa.Table) -> dict[tuple[str, str], np.ndarray]:
    """The row numbers of each run's scores on each split."""
    if not len(scores):
        return {}
    numbered = scores.select(["run", "split"]).append_column("row", pa.array(np.arange(len(scores))))
    found = numbered.group_by(["run", "split"], use_threads=False).aggregate([("row", "list")])
    keys = zip(found["run"].to_pylist(), found["split"].to_pylist(), strict=True)
    return {key: rows.values.to_numpy() for key, rows in zip(keys, found["row_list"], strict=True)}


def _whole_seeds(grid: Grid) -> Grid | None:
    """Leaves out seeds whose folds have not all ended, since their mean is over other images."""
    seeds = [seed for seed, scored in zip(grid.seeds, grid.scored, strict=True) if scored.all()]
    return grid.with_seeds(seeds) if seeds and grid.headline.size else None


def _test_rows(rows: Sequence[RowSummary], split: str) -> None:
    """Tests each row against its reference, with Holm's correction over the table, and apart over its tags."""
    by_label = {row.plan.label: row for row in rows}
    for row in rows:
        reference = by_label.get(row.plan.reference or "", row)
        if reference is row or not (row.grid and reference.grid):
            continue
        a, b = _on_shared_seeds(row.grid, reference.grid)
        try:
            row.comparisons = compare_grids(a, b, split)
        except InputError:
            row.mismatched = True
            continue
        row.tag_verdicts = compare_tags(_of_seeds(row.by_tag, a), _of_seeds(reference.by_tag, b), split)
    together = iter(corrected([comparison for row in rows for comparison in row.comparisons]))
    of_tags = iter(corrected([verdict for row in rows for verdict in row.tag_verdicts.values()]))
    for row in rows:
        row.comparisons = [next(together) for _ in row.comparisons]
        row.tag_verdicts = {tag: next(of_tags) for tag in row.tag_verdicts}


def _of_seeds(by_tag: dict[Tag, Grid], whole: Grid) -> dict[Tag, Grid]:
    return {
        tag: part.with_seeds(whole.seeds)
        for tag, part in by_tag.items()
        if set(whole.seeds) <= set(part.seeds)
    }


def _on_shared_seeds(a: Grid, b: Grid) -> tuple[Grid, Grid]:
    shared = [seed for seed in a.seeds if seed in b.seeds]
    return (a.with_seeds(shared), b.with_seeds(shared)) if shared and a.seeds != b.seeds else (a, b)
