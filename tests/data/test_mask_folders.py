"""Predictions beside labels."""

import numpy as np

from data.samples import mask, save, settings
from pupiltune_trainables.data.mask_folders import MaskFolders


def test_masks_are_paired_by_name(root):
    for name in ("case1_01", "case2_01"):
        save(root / f"labels/{name}.png", mask(name))
        save(root / f"predictions/{name}_mask.png", mask(name)[::-1])
    pairs = list(MaskFolders(root / "predictions", settings(root / "labels")))
    assert [names["group"] for names, _, _ in pairs] == ["case1", "case2"]
    for names, prediction, label in pairs:
        np.testing.assert_array_equal(label, mask(names["image"]))
        np.testing.assert_array_equal(prediction, label[::-1])
