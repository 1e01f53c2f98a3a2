"""ROC curves and confusion matrices, and what a GAN generates."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pupiltune_analysis import wording
from pupiltune_analysis.classification import roc_curve
from pupiltune_analysis.colours import BLUE, GREY, ORANGE, colour
from pupiltune_analysis.grids.classification import ClassificationGrid
from pupiltune_analysis.metrics import MACRO
from pupiltune_analysis.report.figures.style import Chart, panels, short
from pupiltune_analysis.results import Generated
from pupiltune_analysis.summary import Summary, TableSummary

_MOST_ROWS, _MOST_CLASSES, _MOST_GANS = 6, 12, 3


def charts(table: TableSummary) -> Iterator[Chart]:
    grids = {
        row.plan.label: row.grid
        for row in table.ranked[:_MOST_ROWS]
        if isinstance(row.grid, ClassificationGrid)
    }
    if not grids:
        return
    part = (
        f" The best {len(grids)} of {len(table.ranked)} settings are shown."
        if len(table.ranked) > len(grids)
        else ""
    )
    first = next(iter(grids.values()))
    indices = first.indices(MACRO)[:_MOST_CLASSES]
    figure, axes = panels(len(indices), columns=3, height=3.4, width=min(3.4 * len(indices), 7.5) + 2.5)
    for panel, index in zip(axes, indices, strict=True):
        lines = [
            _draw_roc(panel, grid, first.classes[index], colour(number))
            for number, grid in enumerate(grids.values())
        ]
        panel.plot([0, 1], [0, 1], ":", color=GREY)
        panel.set(
            aspect=1, title=short(first.classes[index], 24), xlabel="1 − specificity", ylabel="Sensitivity"
        )
    names = [short(label, 30) for label in grids]
    axes[min(2, len(axes) - 1)].legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1))
    yield Chart(
        f"{table.plan.name} roc", f"ROC curves on {table.scored_on}, one for each seed.{part}", figure
    )
    if len(first.classes) <= _MOST_CLASSES:
        side = 2.3 + 0.25 * len(first.classes)
        figure, axes = panels(len(grids), columns=3, height=side, width=side * min(len(grids), 3) + 0.5)
        for panel, (label, grid) in zip(axes, grids.items(), strict=True):
            _draw_confusion(panel, grid, label)
        caption = f"Confusion matrices on {table.scored_on}: images, as the mean over seeds.{part}"
        yield Chart(f"{table.plan.name} confusion", caption, figure)


def _draw_roc(axes: Axes, grid: ClassificationGrid, name: str, ink: str) -> Line2D:
    for calls in grid.calls if grid.by_seed("auc", name).size else []:
        index = grid.classes.index(name)
        for probabilities in calls.probabilities:
            _, false, true = roc_curve(probabilities[:, index], calls.true_ids == index)
            axes.plot([0, *false], [0, *true], color=ink, linewidth=1.1, alpha=0.7)
    return axes.plot([], [], color=ink)[0]


def _draw_confusion(axes: Axes, grid: ClassificationGrid, label: str) -> None:
    counts, places = grid.confusion(), range(len(grid.classes))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-9)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (true, said), count in np.ndenumerate(counts):
        ink = "white" if shares[true, said] > 0.6 else "black"
        axes.text(said, true, wording.mean_count(count), ha="center", va="center", color=ink)
    names = [short(name, 14) for name in grid.classes]
    axes.set_xticks(places, names, rotation=90 * (len(names) > 2))
    axes.set_yticks(places, names)
    axes.set(xlabel="Predicted", ylabel="Label")
    axes.set_title(short(label, 30), fontsize=9)
    axes.grid(False)


def generated(summary: Summary) -> Iterator[Chart]:
    """For the first run of the best rows that have a generator."""
    runs = {row.scored_runs[0]: row.plan.label for table in summary.tables for row in table.ranked}
    found = ((label, made) for run, label in runs.items() if (made := summary.results.generated(run)))
    for label, made in islice(found, _MOST_GANS):
        figure, (images, features) = panels(2, columns=2, height=4.6)
        images.imshow(_tiled(made.images))
        images.set(title="Generated images", xticks=[], yticks=[], frame_on=False)
        _draw_features(features, made)
        caption = (
            f"{label}, its first run. Right: t-SNE of the discriminator's features. Generated images that gather in a few "
            "spots show mode collapse."
        )
        yield Chart(f"generated {label}", caption, figure)


def _tiled(images: np.ndarray) -> np.ndarray:
    side = math.isqrt(len(images))
    return np.vstack([np.hstack(list(images[row * side :][:side])) for row in range(side)])


def _draw_features(axes: Axes, made: Generated) -> None:
    from sklearn.manifold import TSNE  # slow to import

    features = np.concatenate([made.real_features, made.generated_features])
    axes.set(title="Features", xticks=[], yticks=[])
    if not np.isfinite(features).all():
        axes.text(0.5, 0.5, "Some are not numbers: the network has diverged.", ha="center")
        return
    places = TSNE(perplexity=min(30, (len(features) - 1) / 3), init="random", random_state=0).fit_transform(
        features
    )
    real, false = np.split(places, [len(made.real_features)])
    axes.plot(*real.T, "o", color=BLUE, alpha=0.6, markeredgewidth=0, label="real (validation)")
    axes.plot(*false.T, "x", color=ORANGE, label="generated")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2)
