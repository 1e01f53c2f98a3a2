"""Segmentation scores as dense arrays, so that two sets pair by name and never by row order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_spaces.errors import InputError

MACRO = None
"""Stands for the mean over an image's classes wherever a class's name can."""


@dataclass(frozen=True)
class Metric:
    title: str
    decimals: int
    higher_is_better: bool = True


METRICS = {"dice": Metric("Dice", 3), "iou": Metric("IoU", 3), "hd95": Metric("HD95", 1, False)}


def mean_present(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of what is not NaN; NaN, with no warning, where nothing is."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(present, values, 0).sum(axis) / present.sum(axis)


@dataclass(frozen=True)
class ScoreGrid:
    """One config's scores on one split. A unit is an image, or a volume when slices are pooled."""

    unit: str
    seeds: list[int | None]
    groups: list[str | None]
    names: list[str]
    """With `groups`, one entry per unit, sorted."""
    classes: list[str]
    cells: dict[str, np.ndarray]
    """Arrays (seeds, units, classes), NaN where there is no value: each metric, the label's `pixels`, and
    the counts of structures that are `labeled`, `missed` and `false`."""

    @classmethod
    def of(cls, scores: pa.Table, *, per_volume: bool = False) -> Self:
        """Scores that several folds give one unit, as on an external set, are averaged."""
        unit = "volume" if per_volume else "image"
        if scores[unit].null_count:
            raise InputError(
                f"Dice cannot be pooled per volume: {_first(scores, scores[unit].is_null())} has none. "
                "Set data.volume, and score the images again."
            )
        _check_single(scores)
        (seeds, seed), (folds, fold), (groups, group), (names, name) = (
            _encode(scores[column]) for column in ("seed", "fold", "group", unit)
        )
        classes = pc.unique(scores["class"])
        units, unit_index = np.unique(group * len(names) + name, return_inverse=True)
        shape = (len(folds), len(seeds), len(units), len(classes))
        cell = np.ravel_multi_index(
            (fold, seed, unit_index, pc.index_in(scores["class"], classes).to_numpy()), shape
        )
        cells = {key: mean_present(values, 0) for key, values in _pool(scores, cell, shape, unit).items()}
        unit_groups = [groups[index] for index in (units // max(len(names), 1)).tolist()]
        unit_names = [names[index] for index in (units % max(len(names), 1)).tolist()]
        return cls(unit, seeds, unit_groups, unit_names, classes.to_pylist(), cells)

    def values(self, metric: str, name: str | None) -> np.ndarray:
        """(seeds, units) for one class or MACRO; NaN where the label lacks it."""
        if name is MACRO:
            return self._macro[metric]
        if name not in self.classes:
            return np.full(self.cells[metric].shape[:2], np.nan)
        return self.cells[metric][:, :, self.classes.index(name)]

    def by_seed(self, metric: str, name: str | None) -> np.ndarray:
        """The mean over units for each seed that has one."""
        means = mean_present(self.values(metric, name), axis=1)
        return means[~np.isnan(means)]

    def count(self, what: str, name: str | None) -> float:
        """How many structures are `labeled`, `missed` or `false`, as the mean over seeds."""
        cells = self.cells[what] if name is MACRO else self.values(what, name)
        return float(np.nansum(cells) / len(self.seeds))

    @cached_property
    def _macro(self) -> dict[str, np.ndarray]:
        return {metric: mean_present(self.cells[metric], axis=2) for metric in METRICS}

    @property
    def scored(self) -> np.ndarray:
        """(seeds, units): whether there is any row."""
        return ~np.isnan(self.cells["pixels"]).all(axis=2)

    def with_seeds(self, seeds: list[int | None]) -> Self:
        keep = [self.seeds.index(seed) for seed in seeds]
        return replace(self, seeds=seeds, cells={key: values[keep] for key, values in self.cells.items()})


def _pool(scores: pa.Table, cell: np.ndarray, shape: tuple[int, ...], unit: str) -> dict[str, np.ndarray]:
    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, int(np.prod(shape))).reshape(shape)

    def mean(values: np.ndarray) -> np.ndarray:
        return total(np.nan_to_num(values)) / total(~np.isnan(values))

    tp, fp, fn, dice, iou, hd95 = (scores[key].to_numpy() for key in ("tp", "fp", "fn", *METRICS))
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


def _encode(column: pa.ChunkedArray) -> tuple[list, np.ndarray]:
    """The sorted distinct values, and each row's position among them."""
    distinct = pc.unique(column).sort()
    return distinct.to_pylist(), pc.index_in(column, distinct).to_numpy().astype(np.int64)


def _check_single(scores: pa.Table) -> None:
    keys = ["split", "seed", "fold", "group", "image", "class"]
    counts = scores.group_by(keys, use_threads=False).aggregate([([], "count_all")])
    if len(counts) < len(scores):
        raise InputError(
            f"The scores hold {_first(counts, pc.greater(counts['count_all'], 1))} more than once for one "
            "class and seed, as a whole study's do. Give one run's scores, or one config's over its seeds."
        )


def _first(scores: pa.Table, where: pa.ChunkedArray) -> str:
    return f"image {scores['image'].filter(where)[0]}"
