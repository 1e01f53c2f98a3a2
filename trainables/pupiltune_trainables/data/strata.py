"""Splits that keep each class's share: for classification, and by the slit-lamp paper's rule."""

from collections.abc import Sequence

import numpy as np

from pupiltune_trainables.data.items import TEST, TRAIN, VAL

SINGLE_LESION_SHARE, UNKNOWN_SHARE = 0.31, 0.5  # Xu et al., EPMA Journal 2026
TESTED_SHARE = 0.5  # of what the paper validates on


def even(order: np.ndarray, images: np.ndarray, held_out: Sequence[str], share: float) -> list[str]:
    """A split for each unit. `images` counts [units, classes], and each of `held_out` gets `share` of a class."""
    splits = np.full(len(order), TRAIN, object)
    for number, split in enumerate(held_out):
        free = order[splits[order] == TRAIN]
        splits[_take(free, images, share * images.sum(0), spare=len(held_out) - number)] = split
    return splits.tolist()


def slit_lamp(order: np.ndarray, boxes: Sequence[np.ndarray], *, has_unknown: bool) -> list[str]:
    """A split for each unit, given its boxes as counts [images, classes]. The unknown class is the last.

    A unit with a multi-lesion image is held out whole. Images without lesions count as a class of single ones.
    """
    lesions = [unit.sum(1) for unit in boxes]
    single = np.array(
        [[*unit[n == 1].sum(0), (n == 0).sum()] for unit, n in zip(boxes, lesions, strict=True)]
    )
    multiple = np.array([(n > 1).sum() for n in lesions])
    shares = np.full(single.shape[1], SINGLE_LESION_SHARE)
    shares[-2] = UNKNOWN_SHARE if has_unknown else SINGLE_LESION_SHARE
    splits = np.full(len(order), VAL, object)
    splits[_take(order[multiple[order] == 0], single, shares * single.sum(0), spare=0)] = TRAIN
    held_out, kinds = order[splits[order] == VAL], np.column_stack([single, multiple])
    splits[_take(held_out, kinds, TESTED_SHARE * kinds[held_out].sum(0), spare=1)] = TEST
    return splits.tolist()


def _take(order: np.ndarray, images: np.ndarray, wanted: np.ndarray, spare: int) -> list[int]:
    """Units in turn, as long as they bring a class that is lacking, or bring the counts nearer to `wanted`.

    `spare` units of each class are left for the later splits, and never all of them taken.
    """
    left, have, taken = (images[order] > 0).sum(0), np.zeros(images.shape[1]), []
    scale = np.maximum(wanted, 1)
    for unit in order.tolist():
        shown, after = images[unit] > 0, have + images[unit]
        nearer = ((after - wanted) ** 2 / scale).sum() < ((have - wanted) ** 2 / scale).sum()
        if shown.any() and (left[shown] > spare).all() and (nearer or not have[shown].all()):
            have, left = after, left - shown
            taken.append(unit)
    return taken
