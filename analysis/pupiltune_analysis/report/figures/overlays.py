"""Each method's best, median and worst test frames, with the label above the prediction."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from pupiltune_analysis.report.figures.style import WIDTH, Chart, colour, panels, short
from pupiltune_analysis.results import Sample
from pupiltune_analysis.summary import RowSummary, Summary

_SIDE = 420
_TINT = 0.35


def charts(summary: Summary) -> Iterator[Chart]:
    """For each method, the first run of its best row in the first table that tests it."""
    chosen: dict[str, RowSummary] = {}
    for row in (row for table in summary.tables if table.split == "test" for row in table.ranked):
        chosen.setdefault(row.plan.method, row)
    for method, row in chosen.items():
        if samples := summary.results.samples(row.scored_runs[0]):
            yield _chart(method, row.plan.label, samples, summary.results.classes)


def _chart(method: str, label: str, samples: Sequence[Sample], classes: Sequence[str]) -> Chart:
    count = len(samples)
    tallness = max(sample.label.shape[0] / sample.label.shape[1] for sample in samples)
    height = min(WIDTH / 3.6 * tallness, 2.5)
    figure, axes = panels(
        2 * count, columns=count, height=height + 0.4, width=count * height / tallness + 1.9
    )
    for sample, above, below in zip(samples, axes[:count], axes[count:], strict=True):
        for panel, mask in ((above, sample.label), (below, sample.prediction)):
            panel.imshow(overlay(sample.image, mask, len(classes)))
            panel.set(xticks=[], yticks=[], frame_on=False)
        above.set_title(f"{sample.rank.capitalize()}: Dice {sample.dice:.3f}")
        below.set_xlabel(short(sample.name, 32), fontsize=8)
    axes[0].set_ylabel("Label")
    axes[count].set_ylabel("Prediction")
    patches = [Patch(color=colour(index)) for index in range(len(classes) - 1)]
    names = [short(name, 18) for name in classes[1:]]
    axes[count - 1].legend(patches, names, loc="upper left", bbox_to_anchor=(1, 1)).set_in_layout(False)
    figure.suptitle(short(label, 90), x=0.01, ha="left", fontsize=13)
    figure.set_layout_engine("tight", rect=(0, 0, 1 - 1.5 / figure.get_figwidth(), 1))
    return Chart(
        f"frames {method}", f"{label}: the best, median and worst test frames of its first run.", figure
    )


def overlay(image: np.ndarray, mask: np.ndarray, classes: int) -> np.ndarray:
    """The image in RGB, with each class tinted and outlined."""
    scale = _SIDE / max(mask.shape)
    size = (max(round(mask.shape[1] * scale), 1), max(round(mask.shape[0] * scale), 1))
    mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    picture = np.broadcast_to(np.atleast_3d(cv2.resize(image, size)), (*mask.shape, 3)).astype(np.float32)
    for index in range(1, classes):
        region = mask == index
        inside = cv2.erode(region.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        ink = 255 * np.array(to_rgb(colour(index - 1)))
        picture[inside] += _TINT * (ink - picture[inside])
        picture[region & ~inside] = ink
    return picture.astype(np.uint8)
