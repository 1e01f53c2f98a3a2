"""The score against training steps, and against the number of frames."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from pupiltune_analysis import wording
from pupiltune_analysis.colours import colour
from pupiltune_analysis.report.figures.style import WIDTH, Chart, panels, short
from pupiltune_analysis.summary import RowSummary, Summary, TableSummary, Trial

_MOST_CURVES = 6
_MOST_TABLES = 9
_MARKERS = "osD^vP"
_COUNTS = {"labeled": "Labelled frames", "unlabeled": "Unlabelled frames"}


def learning_curves(summary: Summary) -> Iterator[Chart]:
    """The first table's score and loss, then the score of each further table that adds runs."""
    tables = list(islice(_trained_rows(summary), _MOST_TABLES))
    spread = "Lines are means over a setting's runs, and bands their range."
    title = f"Validation {summary.headline.title}"
    if not tables:
        return
    (name, rows), *others = tables
    figure, (score, loss) = panels(2, columns=2, height=2.9)
    _draw_curves(score, rows, summary.headline.column, title)
    _draw_curves(loss, rows, "loss", "Training loss")
    _add_legend(loss, rows)
    yield Chart("learning curves", f"{name}. {spread}", figure)
    if others:
        figure, axes = panels(len(others), columns=2, height=2.5, width=min(7 * len(others), WIDTH))
        for panel, (name, rows) in zip(axes, others, strict=True):
            _draw_curves(panel, rows, summary.headline.column, short(name))
            _add_legend(panel, rows)
        yield Chart("learning curves of further tables", f"{title}. {spread}", figure)


def _trained_rows(summary: Summary) -> Iterator[tuple[str, list[RowSummary]]]:
    shown: set[str] = set()
    for table in summary.tables:
        started = [row for row in table.rows if any(trial["history"] for trial in row.trials)]
        rows = sorted(started, key=lambda row: -row.score)[:_MOST_CURVES]
        runs = {trial["run"] for row in rows for trial in row.trials}
        if not runs <= shown:
            shown |= runs
            part = f" (best {len(rows)} of {len(started)})" if len(rows) < len(started) else ""
            yield table.plan.name + part, rows


def _draw_curves(axes: Axes, rows: list[RowSummary], key: str, title: str) -> None:
    for index, row in enumerate(rows):
        _draw_history(axes, row.trials, key, index)
    axes.set(title=title, xlabel="Step")
    axes.locator_params(nbins=4)


def _add_legend(axes: Axes, rows: list[RowSummary]) -> None:
    labels = [short(row.plan.label, 26) for row in rows]
    axes.legend(axes.get_lines(), labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8)


def _draw_history(axes: Axes, trials: list[Trial], key: str, index: int) -> None:
    by_step: dict[int, list[float]] = {}
    for point in (point for trial in trials for point in trial["history"] or []):
        if point[key] is not None and np.isfinite(point[key]):
            by_step.setdefault(point["step"], []).append(point[key])
    steps = sorted(by_step)
    low, mean, high = (np.array([of(by_step[step]) for step in steps]) for of in (min, np.mean, max))
    axes.fill_between(steps, low, high, color=colour(index), alpha=0.15, linewidth=0)
    marks = max(len(steps) // 10, 1)
    axes.plot(steps, mean, color=colour(index), marker=_MARKERS[index], markersize=3.5, markevery=marks)


def label_efficiency(summary: Summary) -> Iterator[Chart]:
    for table in summary.tables:
        for column, title in _COUNTS.items():
            series = _series(table, column)
            if any(len({count for count, _ in points}) > 1 for points in series.values()):
                yield _efficiency_chart(table, series, title)


def _series(table: TableSummary, column: str) -> dict[str, list[tuple[float, RowSummary]]]:
    """The rows that differ only in a frame count, with that count, by what they share."""
    key = f"data.{column}"
    series: dict[str, list[tuple[float, RowSummary]]] = {}
    if not any(key in row.plan.levels for row in table.rows):
        return series
    for row in table.rows:
        counts = [trial[column] for trial in row.trials if trial[column] is not None]
        if row.grid and counts:
            others = (
                f"{k}={wording.setting(v)}"
                for k, v in row.plan.levels.items()
                if k not in (key, "method.name")
            )
            series.setdefault(", ".join([row.plan.method, *others]), []).append((float(np.mean(counts)), row))
    named: dict[str, list[tuple[float, RowSummary]]] = {}
    for settings, points in series.items():
        captions = [row.plan.captions for _, row in points]
        name = ", ".join(part for part in captions[0] if all(part in others for others in captions))
        named[name if name and name not in named else settings] = sorted(points, key=lambda point: point[0])
    return named


def _efficiency_chart(
    table: TableSummary, series: dict[str, list[tuple[float, RowSummary]]], title: str
) -> Chart:
    figure, (axes,) = panels(1, columns=1, height=3.3, width=8)
    legend: dict[str, Any] = {}
    for index, (name, points) in enumerate(series.items()):
        seeds = [row.grid.headline for _, row in points if row.grid]
        style: dict[str, Any] = {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)]}
        counts, deviations = (
            [x for x, _ in points],
            [score.std(ddof=1) if len(score) > 1 else 0 for score in seeds],
        )
        legend[name] = axes.errorbar(
            counts, [score.mean() for score in seeds], deviations, capsize=3, **style
        )
        if published := [(x, row.plan.published) for x, row in points if row.plan.published is not None]:
            lines = axes.plot(*zip(*published, strict=True), ":", markerfacecolor="white", **style)
            legend[f"{name}, as published"] = lines[0]
    ticks = sorted({round(count) for points in series.values() for count, _ in points})
    if ticks[0] > 0:
        axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(title=table.words.heading, xlabel=title)
    axes.legend(
        legend.values(), [short(name, 36) for name in legend], loc="upper left", bbox_to_anchor=(1, 1)
    )
    caption = f"{table.plan.name}, on {table.scored_on}: mean ± standard deviation over seeds."
    if len(legend) > len(series):
        caption += " Dotted lines are published values from other data, drawn at the matching setting."
    return Chart(f"{title} {table.plan.name}", caption, figure)
