"""Finds each row's seed, fold and image, so that nothing depends on the order of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_spaces.errors import InputError


@dataclass(frozen=True)
class RowIndex:
    seeds: list[int | None]
    groups: list[str | None]
    names: list[str]
    """With `groups`, one entry per unit, sorted."""
    shape: tuple[int, int, int]
    """The number of folds, seeds and units."""
    place: tuple[np.ndarray, np.ndarray, np.ndarray]
    """Each row's fold, seed and unit."""

    @classmethod
    def of(cls, scores: pa.Table, unit: str = "image") -> Self:
        _check_single(scores)
        (seeds, seed), (folds, fold), (groups, group), (names, name) = (
            _encode(scores[column]) for column in ("seed", "fold", "group", unit)
        )
        units, unit_index = np.unique(group * len(names) + name, return_inverse=True)
        in_groups, in_names = np.divmod(units, max(len(names), 1))
        return cls(
            seeds,
            [groups[index] for index in in_groups.tolist()],
            [names[index] for index in in_names.tolist()],
            (len(folds), len(seeds), len(units)),
            (fold, seed, unit_index),
        )

    def passes(self) -> list[np.ndarray]:
        """For a table of one row per image: each seed's rows as (passes, units), with −1 where it has none.

        Folds that share the images out make one pass. Folds that each score them all make one each.
        """
        rows = np.full(self.shape, -1)
        rows[self.place] = np.arange(len(self.place[0]))
        passes = []
        for own in rows.swapaxes(0, 1):
            packed = np.take_along_axis(own, np.argsort(own < 0, axis=0, kind="stable"), axis=0)
            times = (own >= 0).sum(axis=0)
            passes.append(np.take_along_axis(packed, np.arange(times.max())[:, None] % times.clip(1), axis=0))
        return passes


def class_names(scores: pa.Table) -> list[str]:
    """The `classes` that every row lists."""
    names = pc.list_flatten(scores["classes"])
    first = scores["classes"][0].as_py() if len(scores) else []
    if names.to_pylist() != first * len(scores):
        other = next(row for row, own in enumerate(scores["classes"].to_pylist()) if own != first)
        raise InputError(
            f"Images {scores['image'][0]} and {scores['image'][other]} were scored with different classes. "
            "Score all of a split with the same data.classes."
        )
    return first


def first_image(scores: pa.Table, where: pa.ChunkedArray) -> str:
    return f"image {scores['image'].filter(where)[0]}"


def _encode(column: pa.ChunkedArray) -> tuple[list, np.ndarray]:
    """The sorted distinct values, and each row's position among them."""
    distinct = pc.unique(column).sort()
    return distinct.to_pylist(), pc.index_in(column, distinct).to_numpy().astype(np.int64)


def _check_single(scores: pa.Table) -> None:
    keys = [key for key in ("split", "seed", "fold", "group", "image", "class") if key in scores.column_names]
    counts = scores.select(keys).group_by(keys, use_threads=False).aggregate([([], "count_all")])
    if len(counts) < len(scores):
        raise InputError(
            f"The scores hold {first_image(counts, pc.greater(counts['count_all'], 1))} more than once for one "
            "class and seed, as a whole study's do. Give one run's scores, or one config's over its seeds."
        )
