"""The record of one classified image, and the operating point that turns probabilities into decisions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_spaces.errors import InputError


def score_image(probabilities: np.ndarray, true_id: int, classes: Sequence[str]) -> list[dict[str, Any]]:
    """One row, which predicts the likeliest class until `decided` gives it a threshold.

    Probabilities that are not numbers, as from a network that has diverged, count as a uniform guess.
    """
    probabilities = np.asarray(probabilities, float)
    if probabilities.shape != (len(classes),) or not 0 <= true_id < len(classes):
        raise InputError(
            f"Probabilities of shape {probabilities.shape} and the class id {true_id} cannot be scored "
            f"with {len(classes)} classes. Give one probability for each, and an id from 0."
        )
    if not np.isfinite(probabilities).all():
        probabilities = np.full(len(classes), 1 / len(classes))
    return [
        {
            "classes": list(classes),
            "label": classes[int(true_id)],
            "predicted": classes[int(probabilities.argmax())],
            "threshold": None,
            "probabilities": probabilities.tolist(),
        }
    ]


def roc_curve(values: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values, falling, and the false and true positive rates of calling from each upwards."""
    levels, level = np.unique(-values, return_inverse=True)
    false, true = (np.bincount(level, side).cumsum() / side.sum() for side in (~positive, positive))
    return -levels, false, true


def operating_threshold(validation_scores: pa.Table) -> float | None:
    """The positive class's probability from which sensitivity + specificity is highest (Youden's index).

    It lies halfway between two images' values. None unless there are just two classes, both with images.
    """
    if not len(validation_scores) or len(classes := validation_scores["classes"][0].as_py()) != 2:
        return None
    positive = pc.equal(validation_scores["label"], classes[1]).to_numpy()
    if positive.all() or not positive.any():
        return None
    levels, false, true = roc_curve(_of_positive(validation_scores).to_numpy(), positive)
    if len(levels) == 1:
        return 0.5
    index = (true - false)[:-1]
    best = np.flatnonzero(index > index.max() - 1e-12)
    middle = best[len(best) // 2]
    return float(levels[middle : middle + 2].mean())


def decided(scores: pa.Table, validation_scores: pa.Table) -> pa.Table:
    """The scores with `threshold` and `predicted` from the operating point, where there is one."""
    if (threshold := operating_threshold(validation_scores)) is None:
        return scores
    negative, positive = (pc.list_element(scores["classes"], index) for index in (0, 1))
    columns = {
        "threshold": pa.repeat(threshold, len(scores)),
        "predicted": pc.if_else(pc.greater_equal(_of_positive(scores), threshold), positive, negative),
    }
    for name, column in columns.items():
        scores = scores.set_column(scores.column_names.index(name), name, column)
    return scores


def _of_positive(scores: pa.Table) -> pa.ChunkedArray:
    return pc.list_element(scores["probabilities"], 1)
