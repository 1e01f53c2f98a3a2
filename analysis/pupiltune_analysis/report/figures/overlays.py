"""Each method's best, median and worst test frames, with the label above the prediction."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from PIL import Image

from pupiltune_analysis.colours import colour
from pupiltune_analysis.detection import CONFIDENT
from pupiltune_analysis.drawing import draw_boxes
from pupiltune_analysis.grids.detection import DetectionGrid
from pupiltune_analysis.metrics import VOCABULARIES
from pupiltune_analysis.report.figures.style import WIDTH, Chart, panels, short
from pupiltune_analysis.results import Sample
from pupiltune_analysis.summary import RowSummary, Summary
from pupiltune_spaces.tasks import TaskName

_SIDE = 420
_TINT = 0.35
_REMARKS = {
    "detection": f" Predicted boxes are drawn from a confidence of {CONFIDENT}.",
    "classification": " The prediction shown is the likeliest class, whatever the threshold.",
}


def charts(summary: Summary) -> Iterator[Chart]:
    """For each method, the first run of its best row in the first table that tests it."""
    chosen: dict[str, RowSummary] = {}
    for row in (row for table in summary.tables if table.split == "test" for row in table.ranked):
        chosen.setdefault(row.plan.method, row)
    task = summary.results.task
    for method, row in chosen.items():
        if row.grid and (samples := summary.results.samples(row.scored_runs[0])):
            # The tables of one study may hold out other classes as unknown.
            classes = row.grid.all_classes if isinstance(row.grid, DetectionGrid) else summary.results.classes
            yield _chart(method, row.plan.label, samples, classes, task)


def _chart(
    method: str, label: str, samples: Sequence[Sample], classes: Sequence[str], task: TaskName
) -> Chart:
    count, keyed = len(samples), classes[1:] if task == "segmentation" else classes
    tallness = max(sample.image.shape[0] / sample.image.shape[1] for sample in samples)
    height = min(WIDTH / 3.6 * tallness, 2.5)
    figure, axes = panels(
        2 * count, columns=count, height=height + 0.4, width=count * height / tallness + 1.9
    )
    for sample, above, below in zip(samples, axes[:count], axes[count:], strict=True):
        for panel, picture in zip((above, below), pictures(sample, classes, task), strict=True):
            panel.imshow(picture)
            panel.set(xticks=[], yticks=[], frame_on=False)
        above.set_title(f"{sample.rank.capitalize()}: {VOCABULARIES[task].sample_score} {sample.dice:.3f}")
        below.set_xlabel(short(sample.name, 32), fontsize=8)
    axes[0].set_ylabel("Label")
    axes[count].set_ylabel("Prediction")
    patches = [Patch(color=colour(index)) for index in range(len(keyed))]
    names = [short(name, 18) for name in keyed]
    axes[count - 1].legend(patches, names, loc="upper left", bbox_to_anchor=(1, 1)).set_in_layout(False)
    figure.suptitle(short(label, 90), x=0.01, ha="left", fontsize=13)
    figure.set_layout_engine("tight", rect=(0, 0, 1 - 1.5 / figure.get_figwidth(), 1))
    caption = f"{label}: the best, median and worst test frames of its first run.{_REMARKS.get(task, '')}"
    return Chart(f"frames {method}", caption, figure)


def pictures(sample: Sample, classes: Sequence[str], task: TaskName) -> list[np.ndarray]:
    """The frame in RGB with its label, and with its prediction."""
    image, both = sample.image, (sample.label, sample.prediction)
    if task == "segmentation":
        return [overlay(image, mask, len(classes)) for mask in both]
    if task == "classification":
        frame, likeliest = [0, 0, *image.shape[1::-1]], sample.prediction.argmax()
        both = (
            np.array([[*frame, sample.label, 1]]),
            np.array([[*frame, likeliest, sample.prediction[likeliest]]]),
        )
    least = CONFIDENT if task == "detection" else 0
    return [
        _boxed(image, boxes[boxes[:, 5] >= least], classes, confidences=is_prediction)
        for boxes, is_prediction in zip(both, (False, True), strict=True)
    ]


def _size(shape: tuple[int, ...]) -> tuple[int, int]:
    scale = _SIDE / max(shape[:2])
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def _boxed(image: np.ndarray, boxes: np.ndarray, classes: Sequence[str], *, confidences: bool) -> np.ndarray:
    picture, ids = Image.fromarray(cv2.resize(image, _size(image.shape))), boxes[:, 4].astype(int)
    names = [
        classes[index] + f" {sure:.2f}" * confidences for index, sure in zip(ids, boxes[:, 5], strict=True)
    ]
    inks = (255 * np.array([to_rgb(colour(index)) for index in ids])).astype(int)
    draw_boxes(picture, boxes[:, :4] * picture.width / image.shape[1], names, inks, shown_at=_SIDE // 3)
    return np.asarray(picture)


def overlay(image: np.ndarray, mask: np.ndarray, classes: int) -> np.ndarray:
    """The image in RGB, with each class tinted and outlined."""
    size = _size(mask.shape)
    mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    picture = np.broadcast_to(np.atleast_3d(cv2.resize(image, size)), (*mask.shape, 3)).astype(np.float32)
    for index in range(1, classes):
        region = mask == index
        inside = cv2.erode(region.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        ink = 255 * np.array(to_rgb(colour(index - 1)))
        picture[inside] += _TINT * (ink - picture[inside])
        picture[region & ~inside] = ink
    return picture.astype(np.uint8)
