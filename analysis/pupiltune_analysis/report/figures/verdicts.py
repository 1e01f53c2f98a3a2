"""A table at a glance: each row's Dice, and its difference from its reference."""

from collections.abc import Iterator

from matplotlib.axes import Axes

from pupiltune_analysis.grid import MACRO
from pupiltune_analysis.report.figures.style import BLUE, GREY, RED, Chart, panels, short
from pupiltune_analysis.summary import RowSummary, TableSummary

_MOST_ROWS = 30


def charts(table: TableSummary) -> Iterator[Chart]:
    best = {row.plan.label for row in table.ranked[:_MOST_ROWS]}
    rows = [row for row in table.rows if row.plan.label in best]
    if len(rows) < 2:
        return
    tested = any(row.verdict for row in rows)
    figure, axes = panels(1 + tested, columns=2, height=0.8 + 0.32 * len(rows), sharey=True)
    axes[0].set_yticks(range(len(rows)), [short(row.plan.label) for row in rows])
    axes[0].set_ylim(len(rows) - 0.4, -0.6)
    _draw_dice(axes[0], rows)
    caption = f"Macro Dice on {table.scored_on}: a dot per seed and a bar at their mean."
    if tested:
        _draw_differences(axes[1], rows)
        caption += (
            " Right: the difference from the reference with its 95 % interval, filled where significant."
        )
    if len(rows) < len(table.ranked):
        caption += f" The best {len(rows)} of {len(table.ranked)} settings are shown."
    yield Chart(table.plan.name, caption, figure)


def _draw_dice(axes: Axes, rows: list[RowSummary]) -> None:
    dots = [(dice, y) for y, row in enumerate(rows) if row.grid for dice in row.grid.by_seed("dice", MACRO)]
    axes.plot(*zip(*dots, strict=True), "o", color=BLUE, alpha=0.5, markeredgewidth=0, markersize=6)
    axes.plot(
        [row.dice for row in rows], range(len(rows)), "|", color="black", markersize=13, markeredgewidth=1.8
    )
    axes.set_title("Macro Dice")
    axes.locator_params("x", nbins=6)


def _draw_differences(axes: Axes, rows: list[RowSummary]) -> None:
    axes.axvline(0, color="black", linewidth=0.8)
    for y, row in enumerate(rows):
        if verdict := row.verdict:
            ink = GREY if not verdict.significant else BLUE if verdict.a_leads else RED
            if verdict.ci_low is not None and verdict.ci_high is not None:
                axes.plot([verdict.ci_low, verdict.ci_high], [y, y], color=ink, linewidth=2)
            fill = ink if verdict.significant else "white"
            axes.plot(verdict.difference, y, "o", color=ink, markerfacecolor=fill, markersize=7)
    axes.set_title("Difference from the reference")
    axes.locator_params("x", nbins=6)
