"""Detection scores. They are not means over images, so their spread comes from resampling the groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pyarrow as pa

from pupiltune_analysis.detection import UNKNOWN, hits
from pupiltune_analysis.grids.base import Contrast, Grid, mean_present
from pupiltune_analysis.grids.rows import RowIndex, class_names
from pupiltune_analysis.metrics import MACRO
from pupiltune_analysis.precision import Ranking
from pupiltune_analysis.score_lists import flat
from pupiltune_analysis.significance import Term, effective_df

RESAMPLES = 1000
_AT_ONCE = 200_000  # resamples × true boxes; more would outgrow the processor's cache
_OF_UNKNOWNS = ("unknown_recall", "unknown_as_known")
Scores = dict[tuple[str, str | None], np.ndarray]
"""By metric and class, a value for each resample."""


@lru_cache(maxsize=4)
def resamples(groups: int) -> np.ndarray:
    """(groups, RESAMPLES): how often each group is drawn. The same for every model, which pairs them."""
    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(groups, size=groups), minlength=groups) for _ in range(RESAMPLES))
    return np.stack([counts.astype(np.uint8) for counts in draws], axis=1)


@dataclass(frozen=True)
class _Pass:
    """One prediction for each image."""

    scores: pa.Table
    """Sorted by the images' names, which thus break ties in confidence as image ids do in pycocotools."""
    units: np.ndarray
    group_index: np.ndarray
    classes: list[str]

    @cached_property
    def labeled(self) -> np.ndarray:
        """(classes, units): the number of true boxes."""
        ids, rows = flat(self.scores["true_ids"])
        counts = np.zeros((len(self.classes), len(self.group_index)), int)
        np.add.at(counts, (ids, self.units[rows]), 1)
        return counts

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        (ids, rows), (confidences, _), (matches, _) = (
            flat(self.scores[column]) for column in ("class_ids", "confidences", "matches")
        )
        order, groups = np.argsort(-confidences, kind="stable"), self.group_index[self.units[rows]]
        parts = (order[ids[order] == index] for index in range(len(self.classes)))
        return {
            name: Ranking(
                confidences[part], matches[part], groups[part], np.bincount(self.group_index, labeled)
            )
            for name, part, labeled in zip(self.classes, parts, self.labeled, strict=True)
        }

    @cached_property
    def observed(self) -> Scores:
        return self._scores(np.ones((self.group_index.max() + 1, 1)))

    @cached_property
    def resampled(self) -> Scores:
        draws, step = resamples(self.group_index.max() + 1), max(_AT_ONCE // max(self.labeled.sum(), 1), 50)
        parts = [self._scores(draws[:, at : at + step].astype(float)) for at in range(0, RESAMPLES, step)]
        return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def _scores(self, draws: np.ndarray) -> Scores:
        known = {name: ranking.scores(draws) for name, ranking in self.rankings.items() if name != UNKNOWN}
        scores: Scores = {(metric, name): own[metric] for name, own in known.items() for metric in own}
        for metric in next(iter(known.values()), {}):
            scores[metric, MACRO] = mean_present(np.array([own[metric] for own in known.values()]), axis=0)
        if unknowns := self.rankings.get(UNKNOWN):
            mislabelled = self.scores["unknown_as_known"].to_numpy()
            by_group = np.bincount(self.group_index[self.units], mislabelled, len(draws))
            with np.errstate(invalid="ignore"):
                for metric, counts in zip(_OF_UNKNOWNS, (unknowns.counts["found"], by_group), strict=True):
                    scores[metric, MACRO] = counts @ draws / (unknowns.labeled @ draws)
        return scores

    def by_unit(self) -> np.ndarray:
        """Each image's average precision, uninterpolated, with the boxes of all classes in one ranking."""
        values, labeled = np.full(len(self.group_index), np.nan), self.labeled.sum(axis=0)
        for unit, matches in zip(self.units, self.scores["matches"].to_numpy(), strict=True):
            if labeled[unit]:
                hit = hits(matches).T
                precision = hit.cumsum(axis=1) / np.arange(1, len(matches) + 1)
                values[unit] = (precision * hit).sum(axis=1).mean() / labeled[unit]
        return values


@dataclass(frozen=True)
class DetectionGrid(Grid):
    """Its `classes` are the known ones."""

    task = "detection"
    passes: list[list[_Pass]]
    """By seed. A seed's score is the mean over its passes."""

    @classmethod
    def of(cls, scores: pa.Table) -> Self:
        index, classes = RowIndex.of(scores), class_names(scores)
        known = [name for name in classes if name != UNKNOWN]
        grid = cls("image", index.seeds, index.groups, index.names, known, [])
        by_name = np.argsort(index.names, kind="stable")

        def pass_of(rows: np.ndarray) -> _Pass:
            units = by_name[rows[by_name] >= 0]
            return _Pass(scores.take(rows[units]), units, grid.group_index, classes)

        return replace(grid, passes=[[pass_of(rows) for rows in own] for own in index.passes()])

    @property
    def all_classes(self) -> list[str]:
        """As the boxes' ids count them, with `unknown` if it was scored."""
        return self.passes[0][0].classes

    @property
    def notes(self) -> list[str]:
        unknowns = (
            "An unknown object is found by a box that says unknown, and mislabelled by one that names a class, "
            "which is also a false box of that class."
        )
        return [unknowns] if UNKNOWN in self.all_classes else []

    def _of_seeds(self, value: Callable[[_Pass], np.ndarray]) -> np.ndarray:
        return np.array([np.mean([value(one) for one in own], axis=0) for own in self.passes])

    def _by_seed(self, metric: str, name: str | None) -> np.ndarray:
        return self._of_seeds(lambda one: one.observed.get((metric, name), np.array([np.nan]))[0])

    def count(self, what: str, name: str | None) -> float:
        names = self._named(name)
        return float(self._of_seeds(lambda one: np.sum([one.rankings[n].counts[what] for n in names])).mean())

    @property
    def scored(self) -> np.ndarray:
        return np.array([np.isin(np.arange(len(self.names)), own[0].units) for own in self.passes])

    def labels(self, name: str) -> np.ndarray:
        return self._of_seeds(lambda one: one.labeled[one.classes.index(name)])

    def by_unit(self) -> np.ndarray:
        return self._of_seeds(_Pass.by_unit)

    def with_seeds(self, seeds: list[int | None]) -> Self:
        return replace(self, seeds=seeds, passes=[self.passes[self.seeds.index(seed)] for seed in seeds])

    def contrast(self, other: Self, metric: str, name: str | None) -> Contrast | None:
        if not (self.by_seed(metric, name).size and other.by_seed(metric, name).size):
            return None
        names = [UNKNOWN] if metric in _OF_UNKNOWNS else self._named(name)
        boxes = np.array([labeled for own in names if (labeled := self.labels(own)[0]).any()])
        # Every class weighs the same in a macro score, so the few groups that show a rare one weigh much.
        shares = np.bincount(self.group_index, (boxes / boxes.sum(axis=1, keepdims=True)).mean(axis=0))
        # A share of true boxes gets one box's worth of variance, or none found on both sides would prove a tie.
        slack = float(len(boxes) * boxes.sum(axis=1).min()) ** -2 * (metric in ("recall", *_OF_UNKNOWNS))
        df = effective_df(shares)
        a, b = (grid._term(metric, name, df) for grid in (self, other))
        return Contrast(a, b, int(np.count_nonzero(shares)), df, len(self.names), slack=slack)

    def _term(self, metric: str, name: str | None, df: float) -> Term:
        values = self._of_seeds(lambda one: one.resampled[metric, name])
        centred = np.nan_to_num(values - mean_present(values, axis=1)[:, None])
        # Resampling n groups gives (n − 1) / n of the true variance.
        scale = (df + 1) / df / (np.count_nonzero(~np.isnan(values[0])) - 1) if df else 0
        return Term(self._by_seed(metric, name), centred * np.sqrt(scale))

    def _named(self, name: str | None) -> Sequence[str]:
        return [own for own in self.classes if name in (MACRO, own)]
