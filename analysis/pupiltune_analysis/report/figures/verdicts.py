"""A table at a glance: each row's score, and its difference from its reference."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from pupiltune_analysis.colours import BLUE, FAINT, GREY, RED
from pupiltune_analysis.report.figures.style import Chart, panels, short
from pupiltune_analysis.summary import RowSummary, TableSummary

_MOST_ROWS = 20


def charts(table: TableSummary) -> Iterator[Chart]:
    best = {row.plan.label for row in table.ranked[:_MOST_ROWS]}
    rows = [row for row in table.rows if row.plan.label in best]
    if len(rows) < 2:
        return
    tested = any(row.verdict for row in rows)
    figure, axes = panels(1 + tested, columns=2, height=0.8 + 0.28 * len(rows))
    axes[0].set_yticks(range(len(rows)), [short(row.plan.label) for row in rows])
    for panel in axes:
        panel.set_ylim(len(rows) - 0.4, -0.6)
    _draw_scores(axes[0], rows, table.words.heading)
    caption = f"{table.words.heading} on {table.scored_on}: a dot per seed and a bar at their mean."
    if tested:
        _draw_differences(axes[1], rows)
        caption += (
            " Right: the difference from the reference with its 95 % interval, filled where significant."
        )
    if len(rows) < len(table.ranked):
        caption += f" The best {len(rows)} of {len(table.ranked)} settings are shown."
    yield Chart(table.plan.name, caption, figure)


def _draw_scores(axes: Axes, rows: list[RowSummary], title: str) -> None:
    dots = [(score, y) for y, row in enumerate(rows) if row.grid for score in row.grid.headline]
    axes.plot(*zip(*dots, strict=True), "o", color=BLUE, alpha=0.5, markeredgewidth=0, markersize=6)
    axes.plot(
        [row.score for row in rows], range(len(rows)), "|", color="black", markersize=13, markeredgewidth=1.8
    )
    axes.set_title(title)
    axes.locator_params("x", nbins=6)


def _draw_differences(axes: Axes, rows: list[RowSummary]) -> None:
    # One collection of guides costs far less to draw than a tick for each row.
    axes.set_yticks([])
    axes.hlines(range(len(rows)), 0, 1, FAINT, linewidth=0.8, transform=axes.get_yaxis_transform(), zorder=0)
    axes.axvline(0, color="black", linewidth=0.8)
    verdicts = {y: row.verdict for y, row in enumerate(rows) if row.verdict}
    inks = [GREY if not v.significant else BLUE if v.a_leads else RED for v in verdicts.values()]
    fills = ["white" if ink == GREY else ink for ink in inks]
    differences, low, high = np.array(
        [[v.difference, v.ci_low, v.ci_high] for v in verdicts.values()], float
    ).T
    axes.hlines(list(verdicts), low, high, inks, linewidth=2)
    axes.scatter(differences, list(verdicts), 45, facecolors=fills, edgecolors=inks, zorder=3)
    axes.set_title("Difference from the reference")
    axes.locator_params("x", nbins=6)
