"""Segmentation scores as dense arrays. Each metric is a mean over units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_analysis.grids.base import Contrast, Grid, mean_present
from pupiltune_analysis.grids.rows import RowIndex, first_image
from pupiltune_analysis.metrics import MACRO, VOCABULARIES
from pupiltune_analysis.significance import Term, paired_tests, video_df
from pupiltune_spaces.errors import InputError

_METRICS = VOCABULARIES["segmentation"].metrics


@dataclass(frozen=True)
class SegmentationGrid(Grid):
    task = "segmentation"
    cells: dict[str, np.ndarray]
    """Arrays (seeds, units, classes), NaN where there is no value: each metric, the label's `pixels`, and
    the counts of structures that are `labeled`, `missed` and `false`."""

    @classmethod
    def of(cls, scores: pa.Table, *, per_volume: bool = False) -> Self:
        """Scores that several folds give one unit, as on an external set, are averaged."""
        unit = "volume" if per_volume else "image"
        if scores[unit].null_count:
            raise InputError(
                f"Dice cannot be pooled per volume: {first_image(scores, scores[unit].is_null())} has none. "
                "Set data.volume, and score the images again."
            )
        index, classes = RowIndex.of(scores, unit), pc.unique(scores["class"])
        shape = (*index.shape, len(classes))
        cell = np.ravel_multi_index((*index.place, pc.index_in(scores["class"], classes).to_numpy()), shape)
        cells = {key: mean_present(values, 0) for key, values in _pool(scores, cell, shape, unit).items()}
        return cls(unit, index.seeds, index.groups, index.names, classes.to_pylist(), cells)

    def _values(self, metric: str, name: str | None) -> np.ndarray:
        """(seeds, units); NaN where the label lacks the class."""
        if name is MACRO:
            return self._macro[metric]
        if name not in self.classes:
            return np.full(self.cells[metric].shape[:2], np.nan)
        return self.cells[metric][:, :, self.classes.index(name)]

    @cached_property
    def _macro(self) -> dict[str, np.ndarray]:
        return {metric: mean_present(self.cells[metric], axis=2) for metric in _METRICS}

    def _by_seed(self, metric: str, name: str | None) -> np.ndarray:
        return mean_present(self._values(metric, name), axis=1)

    def count(self, what: str, name: str | None) -> float:
        cells = self.cells[what] if name is MACRO else self._values(what, name)
        return float(np.nansum(cells) / len(self.seeds))

    @property
    def notes(self) -> list[str]:
        pooled = "Dice and IoU are pooled over each volume's slices; HD95 and the counts are per slice."
        return [pooled] if self.unit == "volume" else []

    def has_labels_of(self, other: Self) -> bool:
        return bool(np.allclose(self.count("pixels", MACRO), other.count("pixels", MACRO), rtol=1e-9))

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.cells["pixels"]).all(axis=2)

    def labels(self, name: str) -> np.ndarray:
        return ~np.isnan(self._values("dice", name))

    def by_unit(self) -> np.ndarray:
        return self._macro["dice"]

    def with_seeds(self, seeds: list[int | None]) -> Self:
        keep = [self.seeds.index(seed) for seed in seeds]
        return replace(self, seeds=seeds, cells={key: values[keep] for key, values in self.cells.items()})

    def contrast(self, other: Self, metric: str, name: str | None) -> Contrast | None:
        first, second = self._values(metric, name), other._values(metric, name)
        shown = ~(np.isnan(first).any(axis=0) | np.isnan(second).any(axis=0))
        if not shown.any():
            return None
        first, second = first[:, shown], second[:, shown]
        # Units are sorted by video, so each video is one stretch.
        _, starts, frames = np.unique(self.group_index[shown], return_index=True, return_counts=True)
        a, b = (
            Term.of_means(np.add.reduceat(side, starts, axis=1) / frames, frames) for side in (first, second)
        )
        side_tests = paired_tests(first.mean(axis=0) - second.mean(axis=0))
        return Contrast(a, b, len(frames), video_df(frames), int(shown.sum()), side_tests)


def _pool(scores: pa.Table, cell: np.ndarray, shape: tuple[int, ...], unit: str) -> dict[str, np.ndarray]:
    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, int(np.prod(shape))).reshape(shape)

    def mean(values: np.ndarray) -> np.ndarray:
        return total(np.nan_to_num(values)) / total(~np.isnan(values))

    tp, fp, fn, dice, iou, hd95 = (scores[key].to_numpy() for key in ("tp", "fp", "fn", *_METRICS))
    labeled = ~np.isnan(dice)
    counts = {
        "pixels": tp + fn,
        "labeled": labeled,
        "missed": labeled & (tp + fp == 0),
        "false": ~labeled & (fp > 0),
    }
    has_rows = total(np.ones(len(cell))) > 0
    cells = {key: np.where(has_rows, total(values), np.nan) for key, values in counts.items()}
    with np.errstate(invalid="ignore"):
        if unit == "image":
            return cells | {"dice": mean(dice), "iou": mean(iou), "hd95": mean(hd95)}
        pooled = np.where(cells["pixels"] > 0, total(tp) / total(tp + fp + fn), np.nan)
        return cells | {"dice": 2 * pooled / (1 + pooled), "iou": pooled, "hd95": mean(hd95)}
