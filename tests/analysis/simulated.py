"""Scores and studies with known truth."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pupiltune_analysis.score_schema import SCHEMAS

PIXELS = 10_000


def scores_of(
    dice: np.ndarray,
    frames: Sequence[int],
    *,
    seeds: Sequence[int] | None = None,
    classes: Sequence[str] = ("pupil",),
    split: str = "test",
    prefix: str = "video",
) -> pa.Table:
    """The table for Dice of shape (seeds, images[, classes]), with so many frames in each video."""
    dice = dice.reshape(*dice.shape[:2], len(classes))
    seed, image, name = np.indices(dice.shape).reshape(3, -1)
    groups = np.array([f"{prefix}{video}" for video in np.repeat(np.arange(len(frames)), frames)])
    images = np.array([f"{group}_{index:04}" for index, group in enumerate(groups)])
    dice = dice.ravel()
    absent = np.isnan(dice)
    tp = np.round(np.nan_to_num(dice) * PIXELS).astype(int)
    wrong = np.where(absent, 0, PIXELS - tp)
    columns = {
        "split": pa.repeat(split, len(dice)),
        "seed": seed if seeds is None else np.array(seeds)[seed],
        "fold": pa.nulls(len(dice)),
        "group": pa.array(groups).take(image),
        "volume": pa.array(groups).take(image),
        "image": pa.array(images).take(image),
        "class": pa.array(classes).take(name),
        "tp": tp,
        "fp": wrong,
        "fn": wrong,
        "dice": pa.array(dice, mask=absent),
        "iou": pa.array(dice / (2 - dice), mask=absent),
        "hd95": pa.array(100 * (1 - dice) ** 2, mask=absent),
    }
    return pa.table(columns).cast(SCHEMAS["segmentation"])


def differences(
    random: np.random.Generator, frames: Sequence[int], seeds: int = 3, gain: float = 0
) -> np.ndarray:
    """(seeds, images), with deviations of 0.06 per frame, 0.02 per video and 0.01 per seed."""
    by_video = np.repeat(random.normal(0, 0.02, len(frames)), frames)
    return gain + by_video + random.normal(0, 0.01, (seeds, 1)) + random.normal(0, 0.06, (seeds, sum(frames)))
