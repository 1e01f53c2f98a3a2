"""How each method's search went: its history, which settings mattered, and a slice along each."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pupiltune_analysis import wording
from pupiltune_analysis.colours import BLUE, GREY, ORANGE, RED
from pupiltune_analysis.report.figures.style import Chart, log_x, panels, short
from pupiltune_analysis.summary import Summary, Trial

_MARKS: dict[str, dict[str, Any]] = {
    "pruned": {"marker": "o", "color": GREY, "markerfacecolor": "none", "label": "stopped early"},
    "complete": {"marker": "o", "color": BLUE, "label": "complete"},
    "failed": {"marker": "x", "color": RED, "label": "failed"},
}
_TRIALS_TO_TRUST = 30


def charts(summary: Summary) -> Iterator[Chart]:
    searches: dict[str, list[Trial]] = {}
    title = summary.headline.title
    for trial in summary.trials:
        if trial["stage"] == "search" and trial["status"] in _MARKS and trial["number"] is not None:
            searches.setdefault(trial["method"], []).append(trial | {"score": trial[summary.headline.column]})
    if not searches:
        return
    importance = {method: shares for method, shares in summary.results.importance.items() if shares}
    yield _history(
        searches, title, "" if importance else " The trials are too few to rank settings by importance."
    )
    if importance:
        yield _importance(importance, min(len(searches.get(method, [])) for method in importance))
    for method, trials in searches.items():
        keys = [
            key
            for key in trials[0]
            if "." in key and len({str(t[key]) for t in trials if t[key] is not None}) > 1
        ]
        if keys:
            yield _slices(method, trials, keys, title)


def _history(searches: dict[str, list[Trial]], title: str, remark: str) -> Chart:
    figure, axes = panels(len(searches), columns=2, height=3, sharey=True)
    for panel, (method, trials) in zip(axes, searches.items(), strict=True):
        _draw_trials(panel, trials, lambda trial: trial["number"])
        done = sorted((t["number"], t["score"]) for t in trials if t["status"] == "complete" and _scored(t))
        if done:
            numbers, scores = zip(*done, strict=True)
            best, last = np.maximum.accumulate(scores), max(trial["number"] for trial in trials)
            panel.step(
                [*numbers, last],
                [*best, best[-1]],
                where="post",
                color=ORANGE,
                label="best so far",
                zorder=1.9,
            )
        panel.set(title=short(method), xlabel="Trial")
        panel.locator_params("x", integer=True)
    axes[0].set_ylabel(f"Validation {title}")
    legend = {str(line.get_label()): line for panel in axes for line in panel.get_lines()}
    axes[-1].legend(legend.values(), legend, loc="upper left", bbox_to_anchor=(1, 1))
    caption = "Search history. A trial that was stopped early shows the score that it had reached by then."
    return Chart("search history", caption + remark, figure)


def _importance(importance: Mapping[str, Mapping[str, float]], trials: int) -> Chart:
    most = max(map(len, importance.values()))
    figure, axes = panels(len(importance), columns=2, height=0.8 + 0.24 * most)
    for panel, (method, shares) in zip(axes, importance.items(), strict=True):
        keys = sorted(shares, key=lambda key: -shares[key])
        bars = panel.barh(range(len(keys)), [shares[key] for key in keys], 0.65, color=BLUE)
        panel.bar_label(bars, fmt="{:.0%}", padding=3)
        panel.set_yticks(range(len(keys)), [short(key, 32) for key in keys])
        panel.set(title=short(method), xticks=[], ylim=(most - 0.4, -0.6), xmargin=0.15)
        panel.grid(False)
        panel.spines["bottom"].set_visible(False)
    caption = "Parameter importance (PED-ANOVA): each setting's share in what sets the best trials apart."
    if trials < _TRIALS_TO_TRUST:
        caption += f" From as few as {trials} trials, take it only as a hint."
    return Chart("search importance", caption, figure)


def _slices(method: str, trials: list[Trial], keys: list[str], title: str) -> Chart:
    columns = 4 if len(keys) in (4, 7, 8) else 5 if len(keys) > 6 else 3
    figure, axes = panels(
        len(keys), columns=columns, height=2.1, width=min(1 + 3 * len(keys), 10), sharey=True
    )
    for panel, key in zip(axes, keys, strict=True):
        _draw_slice(panel, [trial for trial in trials if trial[key] is not None], key)
    for panel in axes[::columns]:
        panel.set_ylabel(f"Validation {title}")
    caption = (
        f"{method}: validation {title} along each setting. Rings were stopped early, and crosses failed."
    )
    return Chart(f"search slices {method}", caption, figure)


def _draw_slice(axes: Axes, trials: list[Trial], key: str) -> None:
    values = [trial[key] for trial in trials]
    numeric = all(type(value) in (int, float) for value in values)
    if numeric and len(set(values)) > 4:
        _draw_trials(axes, trials, lambda trial: trial[key])
        if min(values) > 0 and max(values) > 15 * min(values):
            log_x(axes)
        else:
            axes.locator_params("x", nbins=4)
    else:
        levels = list(dict.fromkeys(map(wording.setting, sorted(values, key=None if numeric else str))))
        _draw_trials(axes, trials, lambda trial: levels.index(wording.setting(trial[key])))
        slanted = sum(map(len, levels)) > 20
        names = [short(level, 16) for level in levels]
        axes.set_xticks(range(len(levels)), names, rotation=25 * slanted, ha="right" if slanted else "center")
        axes.set_xlim(-0.5, len(levels) - 0.5)
    axes.set_title(short(key, 24), fontsize=9)
    axes.locator_params("y", nbins=4)


def _draw_trials(axes: Axes, trials: list[Trial], position: Callable[[Trial], float]) -> None:
    size = 5 if len(trials) < 100 else 2.5
    for status, style in _MARKS.items():
        chosen = [t for t in trials if t["status"] == status and (status == "failed" or _scored(t))]
        if chosen:
            x = list(map(position, chosen))
            # A failed trial has no score, so its mark sits on the axis.
            y = [0.03 if status == "failed" else trial["score"] for trial in chosen]
            place = axes.get_xaxis_transform() if status == "failed" else axes.transData
            axes.plot(x, y, linestyle="", markersize=size, transform=place, **style)


def _scored(trial: Trial) -> bool:
    return trial["score"] is not None and bool(np.isfinite(trial["score"]))
