import math

import cv2
import numpy as np
import pytest
from medpy.metric import binary

from pupiltune_analysis.segmentation import score_image
from pupiltune_spaces.errors import InputError

CLASSES = ["background", "iris", "pupil", "instrument"]


def blobs(random, shape, knots):
    """Irregular regions of every class, with holes, that touch the border."""
    fields = [
        cv2.resize(random.random((knots, knots)), shape[::-1], interpolation=cv2.INTER_CUBIC) for _ in CLASSES
    ]
    return np.argmax(fields, axis=0).astype(np.uint8)


PREDICTIONS = {
    "perfect": lambda label, random: label,
    "shifted": lambda label, random: np.roll(label, (3, -5), (0, 1)),
    "unrelated": lambda label, random: blobs(random, label.shape, 12),
    "speckled": lambda label, random: np.where(random.random(label.shape) < 0.05, 3 - label, label),
    "noise": lambda label, random: random.integers(0, 4, label.shape, np.uint8),
}


@pytest.mark.parametrize("shape", [(37, 53), (301, 402)])
@pytest.mark.parametrize("kind", PREDICTIONS)
def test_scores_equal_medpy(kind, shape):
    random = np.random.default_rng(0)
    for _ in range(3):
        label = blobs(random, shape, 6)
        prediction = PREDICTIONS[kind](label, random)
        for index, row in enumerate(score_image(prediction, label, CLASSES), start=1):
            pair = prediction == index, label == index
            expected = [binary.dc(*pair), binary.jc(*pair), binary.hd95(*pair)]
            assert [row["dice"], row["iou"], row["hd95"]] == pytest.approx(expected, abs=1e-9)


def test_single_pixels_full_frames_and_strided_arrays_equal_medpy():
    dot, far, full = np.zeros((9, 14), np.uint8), np.zeros((9, 14), np.uint8), np.ones((9, 14), np.uint8)
    dot[0, 0] = far[8, 13] = 1
    for prediction, label in (
        (dot, far),
        (dot, dot),
        (full, far),
        (full.T, dot.T),
        (far[::-1], dot),
        (full[:1], dot[:1]),
    ):
        (row,) = score_image(prediction, label, CLASSES[:2])
        assert row["hd95"] == pytest.approx(binary.hd95(prediction, label))


def test_missed_false_and_absent_structures():
    label, prediction = np.zeros((2, 30, 40), np.uint8)
    label[:2, :3], prediction[5:7, 5:7] = 1, 2
    missed, false, absent = score_image(prediction, label, CLASSES)
    assert missed == {
        "class": "iris",
        "tp": 0,
        "fp": 0,
        "fn": 6,
        "dice": 0,
        "iou": 0,
        "hd95": math.hypot(30, 40),
    }
    assert false == {"class": "pupil", "tp": 0, "fp": 4, "fn": 0, "dice": None, "iou": None, "hd95": None}
    assert absent == false | {"class": "instrument", "fp": 0}


def test_ignored_pixels_count_for_nothing():
    label = np.array([[1, 1, 255, 255, 0]], np.uint8)
    (row,) = score_image(np.array([[1, 1, 1, 1, 0]], np.uint8), label, CLASSES[:2])
    assert (row["tp"], row["fp"], row["dice"], row["hd95"]) == (2, 0, 1, 0)


def test_leaving_out_distances_changes_nothing_else():
    random = np.random.default_rng(0)
    pair = blobs(random, (40, 40), 6), blobs(random, (40, 40), 6)
    expected = [row | {"hd95": None} for row in score_image(*pair, CLASSES)]
    assert score_image(*pair, CLASSES, distances=False) == expected


def test_masks_of_two_sizes_are_refused():
    with pytest.raises(InputError, match=r"\(1, 4\).*\(4, 4\)"):
        score_image(np.zeros((1, 4), np.uint8), np.zeros((4, 4), np.uint8), CLASSES)
