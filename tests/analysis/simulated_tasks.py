"""Detectors and classifiers with known truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

from pupiltune_analysis import classification, detection
from pupiltune_analysis.scores import score_table

LESIONS = ("cataract", "keratitis", "naevus", "unknown")
ANGLES = ("open", "closed")


class Boxes(NamedTuple):
    corners: np.ndarray
    ids: np.ndarray
    confidences: np.ndarray | None = None


def random_boxes(random: np.random.Generator, count: int, shares: Sequence[float]) -> Boxes:
    corner, size = random.uniform(0, 150, (count, 2)), random.uniform(20, 100, (count, 2))
    return Boxes(np.hstack([corner, corner + size]), random.choice(len(shares), count, p=shares))


def detected(random: np.random.Generator, truth: Boxes, skill: float, classes: int, false: int = 3) -> Boxes:
    """Two tries at each true box, nearer and more often of the right class with more skill, and false boxes."""
    corners, ids = np.repeat(truth.corners, 2, axis=0), np.repeat(truth.ids, 2)
    error = np.exp(random.normal(1.5 - skill, 0.5, len(ids))).clip(max=9)
    wrong = random.random(len(ids)) > special.expit(1.5 + skill)
    strays = random_boxes(random, false, [1 / classes] * classes)
    return Boxes(
        np.vstack([corners + random.uniform(-1, 1, corners.shape) * error[:, None], strays.corners]),
        np.concatenate([np.where(wrong, random.integers(classes, size=len(ids)), ids), strays.ids]),
        np.concatenate(
            [random.uniform(0.2, 1, len(ids)) * np.tile([1, 0.4], len(truth.ids)), random.beta(1, 6, false)]
        ),
    )


def detection_scores(
    truths: Sequence[Boxes],
    predictions: Sequence[Boxes],
    classes: Sequence[str] = LESIONS,
    *,
    seed: int = 0,
    per_group: int = 1,
) -> pa.Table:
    rows = [
        {"split": "test", "seed": seed, "group": f"patient{index // per_group}", "image": f"eye{index:05}"}
        | {"tag_lesions": ("none", "single", "multiple")[min(len(truth.ids), 2)]}
        | detection.score_image(*found, truth.corners, truth.ids, classes)[0]
        for index, (truth, found) in enumerate(zip(truths, predictions, strict=True))
    ]
    return score_table(rows, "detection")


def classification_scores(
    probabilities: np.ndarray,
    true_ids: np.ndarray,
    classes: Sequence[str] = ANGLES,
    *,
    seed: int = 0,
    patients: np.ndarray | None = None,
) -> pa.Table:
    """With two classes, `probabilities` may be those of the second alone."""
    if probabilities.ndim == 1:
        probabilities = np.stack([1 - probabilities, probabilities], axis=1)
    patients = np.arange(len(true_ids)) if patients is None else patients
    rows = [
        {"split": "test", "seed": seed, "group": f"patient{patient}", "image": f"scan{index:05}"}
        | classification.score_image(own, true_id, classes)[0]
        for index, (own, true_id, patient) in enumerate(zip(probabilities, true_ids, patients, strict=True))
    ]
    return score_table(rows, "classification")
