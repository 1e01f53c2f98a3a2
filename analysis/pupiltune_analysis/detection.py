"""The record of one image's predicted boxes, from which any set of images can be scored as COCO does."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pupiltune_spaces.errors import InputError

UNKNOWN = "unknown"
OVERLAPS = np.linspace(0.5, 0.95, 10)
"""The IoU thresholds. Bit i of a prediction's `matches` says whether it finds a true box at the i-th."""
CONFIDENT = 0.3
_MOST_OF_A_CLASS = 100
_BITS = 1 << np.arange(len(OVERLAPS))


def score_image(
    boxes: np.ndarray,
    class_ids: np.ndarray,
    confidences: np.ndarray,
    true_boxes: np.ndarray,
    true_ids: np.ndarray,
    classes: Sequence[str],
) -> list[dict[str, Any]]:
    """One row. Boxes are x0 y0 x1 y1, and each class's 100 most confident count."""
    boxes, true_boxes = (np.asarray(corners, float).reshape(-1, 4) for corners in (boxes, true_boxes))
    class_ids, true_ids = np.asarray(class_ids, int), np.asarray(true_ids, int)
    confidences = np.asarray(confidences, float)
    if not len(boxes) == len(class_ids) == len(confidences) or len(true_boxes) != len(true_ids):
        raise InputError(
            "Each predicted box needs one class and one confidence, and each true box one class."
        )
    if len(strays := [index for index in {*class_ids, *true_ids} if not 0 <= index < len(classes)]):
        raise InputError(f"A box has class id {strays[0]}, but the ids run from 0 to {len(classes) - 1}.")
    kept = _most_confident(class_ids, confidences)
    class_ids, confidences, overlaps = class_ids[kept], confidences[kept], iou(boxes[kept], true_boxes)
    matches = _matches(overlaps * (class_ids[:, None] == true_ids))
    unknown = list(classes).index(UNKNOWN) if UNKNOWN in classes else -1
    # A box that finds a known lesion is right, even if an unknown one lies under it too.
    wrong = (class_ids != unknown) & (confidences >= CONFIDENT) & (matches & 1 == 0)
    mislabelled = (overlaps[wrong][:, true_ids == unknown] >= OVERLAPS[0]).any(axis=0)
    return [
        {
            "classes": list(classes),
            "true_ids": true_ids.tolist(),
            "class_ids": class_ids.tolist(),
            "confidences": confidences.tolist(),
            "matches": matches.tolist(),
            "unknown_as_known": int(mislabelled.sum()),
        }
    ]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) for n and m boxes; 0 for a box with no area."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(0).prod(axis=2)
    area, other_area = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second))
    return np.divide(shared, area[:, None] + other_area - shared, out=np.zeros_like(shared), where=shared > 0)


def hits(matches: np.ndarray) -> np.ndarray:
    """(predictions, thresholds) from their `matches`."""
    return matches[:, None] & _BITS > 0


def _most_confident(class_ids: np.ndarray, confidences: np.ndarray) -> np.ndarray:
    """The predictions that count, by falling confidence. Equal ones keep their order."""
    order = np.argsort(-confidences, kind="stable")
    order = order[np.isfinite(confidences[order])]
    if len(order) <= _MOST_OF_A_CLASS:
        return order
    alike = class_ids[order, None] == np.unique(class_ids)
    return order[alike.cumsum(axis=0)[alike] <= _MOST_OF_A_CLASS]


def _matches(overlaps: np.ndarray) -> np.ndarray:
    """Each prediction in turn takes the free true box that it overlaps most: of equals, the last."""
    matches, thresholds = np.zeros(len(overlaps), int), np.arange(len(OVERLAPS))
    free = np.ones((len(OVERLAPS), overlaps.shape[1]), bool)
    for prediction in np.flatnonzero((overlaps >= OVERLAPS[0]).any(axis=1)):
        offered = overlaps[prediction, ::-1] * free
        best = offered.argmax(axis=1)
        found = offered[thresholds, best] >= OVERLAPS
        free[thresholds[found], best[found]] = False
        matches[prediction] = found @ _BITS
    return matches
