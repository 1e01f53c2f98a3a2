"""The scores of one predicted mask."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pupiltune_analysis.boundary import hd95
from pupiltune_spaces.errors import InputError

IGNORED = 255


def score_image(
    prediction: np.ndarray, label: np.ndarray, classes: Sequence[str], *, distances: bool = True
) -> list[dict[str, Any]]:
    """One row per foreground class of two index masks. Pixels labelled 255 count for neither.

    Dice, IoU and HD95 are None where the label lacks the class. A missed structure gets Dice 0 and,
    as its HD95, the image's diagonal.
    """
    if prediction.shape != label.shape or label.ndim != 2:
        raise InputError(
            f"A prediction of shape {prediction.shape} cannot be scored against a label of shape "
            f"{label.shape}. Both must be index masks of one height and width."
        )
    if label.max() == IGNORED:
        prediction = prediction * (label != IGNORED)
    rows = []
    for index, name in enumerate(classes[1:], start=1):
        predicted, labeled = prediction == index, label == index
        tp = int(np.count_nonzero(predicted & labeled))
        fp, fn = int(np.count_nonzero(predicted)) - tp, int(np.count_nonzero(labeled)) - tp
        dice = iou = distance = None
        if tp + fn:
            dice, iou = 2 * tp / (2 * tp + fp + fn), tp / (tp + fp + fn)
            if distances:
                distance = hd95(predicted, labeled) if tp + fp else math.hypot(*label.shape)
        rows.append({"class": name, "tp": tp, "fp": fp, "fn": fn, "dice": dice, "iou": iou, "hd95": distance})
    return rows
