"""Classification scores. Each is made of means over images, whose errors are summed within a patient."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_analysis.grids.base import Contrast, Grid
from pupiltune_analysis.grids.rows import RowIndex, class_names
from pupiltune_analysis.intervals import score_interval
from pupiltune_analysis.metrics import MACRO
from pupiltune_analysis.score_lists import flat
from pupiltune_analysis.significance import SideTests, Term, delong_test, effective_df


@dataclass(frozen=True)
class Calls:
    """What one seed says of each unit. The first axis of its predictions runs over its passes."""

    true_ids: np.ndarray
    """−1 for a unit that it has not scored."""
    predicted: np.ndarray
    probabilities: np.ndarray
    thresholds: list[float | None]

    @cached_property
    def placements(self) -> np.ndarray:
        """(classes, units): the share of images on the class's other side that an image is rightly ranked against."""
        count = self.probabilities.shape[2]
        shares = np.zeros((len(self.predicted), count, len(self.true_ids)))
        for one, index in np.ndindex(shares.shape[:2]):
            values, (inside, outside) = self.probabilities[one, :, index], self.sides(index)
            shares[one, index, inside] = _share_below(values[inside], values[outside])
            shares[one, index, outside] = 1 - _share_below(values[outside], values[inside])
        return shares.mean(axis=0)

    def sides(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Which units are of a class, and which of another."""
        return self.true_ids == index, (self.true_ids != index) & (self.true_ids >= 0)

    def means(self, metric: str, indices: list[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        """The metric is the mean of these means, each given as its units and their values."""
        if metric == "accuracy":
            return [(self.true_ids >= 0, (self.predicted == self.true_ids).mean(axis=0))]
        means = []
        for index in indices:
            (inside, outside), called = self.sides(index), (self.predicted == index).mean(axis=0)
            parts = {
                "auc": [(inside, self.placements[index]), (outside, self.placements[index])],
                "sensitivity": [(inside, called)],
                "specificity": [(outside, 1 - called)],
            }[metric]
            if all(units.any() for units, _ in parts):
                means += parts
        return means


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Ties count half."""
    others = np.sort(others)
    return (others.searchsorted(values, "left") + others.searchsorted(values, "right")) / max(
        2 * len(others), 1
    )


@dataclass(frozen=True)
class ClassificationGrid(Grid):
    """With two classes MACRO is the second, positive one; with more, the mean of each against the rest."""

    task = "classification"
    calls: list[Calls]
    """By seed."""

    @classmethod
    def of(cls, scores: pa.Table) -> Self:
        index, classes = RowIndex.of(scores), class_names(scores)
        true_ids, predicted = (
            pc.index_in(scores[column], pa.array(classes, pa.string())).to_numpy()
            for column in ("label", "predicted")
        )
        probabilities = flat(scores["probabilities"])[0].reshape(len(scores), len(classes))
        calls = [
            Calls(
                np.where(rows[0] < 0, -1, true_ids[rows[0]]),
                predicted[rows],
                probabilities[rows],
                pc.unique(scores["threshold"].take(rows[rows >= 0])).to_pylist(),
            )
            for rows in index.passes()
        ]
        return cls("image", index.seeds, index.groups, index.names, classes, calls)

    @property
    def listed_classes(self) -> list[str]:
        return self.classes if len(self.classes) > 2 else []

    @property
    def notes(self) -> list[str]:
        if len(self.classes) != 2:
            return ["AUC, sensitivity and specificity are means over the classes, each against the rest."]
        notes = [f"The positive class is {self.classes[1]}."]
        thresholds = {threshold for calls in self.calls for threshold in calls.thresholds}
        if thresholds - {None}:
            notes.append("Each run's threshold was chosen on its validation split.")
        if None in thresholds:
            notes.append("Where no threshold was chosen on validation, the likelier class is predicted.")
        return notes

    def indices(self, name: str | None) -> list[int]:
        """The classes that a score is the mean over."""
        if name is not MACRO:
            return [self.classes.index(name)]
        return [1] if len(self.classes) == 2 else list(range(len(self.classes)))

    def confusion(self) -> np.ndarray:
        """(true, predicted): the number of images, as the mean over seeds."""
        counts = np.zeros((len(self.classes),) * 2)
        for calls in self.calls:
            scored, weight = calls.true_ids >= 0, 1 / len(calls.predicted) / len(self.calls)
            np.add.at(counts, (calls.true_ids[scored], calls.predicted[:, scored]), weight)
        return counts

    def _means(self, metric: str, name: str | None) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        if metric == "accuracy" and name is not MACRO:
            return [[] for _ in self.calls]
        return [calls.means(metric, self.indices(name)) for calls in self.calls]

    def _by_seed(self, metric: str, name: str | None) -> np.ndarray:
        seeds = self._means(metric, name)
        return np.array([np.mean([v[units].mean() for units, v in own]) if own else np.nan for own in seeds])

    def _term(self, metric: str, name: str | None, groups: np.ndarray) -> Term:
        """The variance of Obuchowski, Biometrics 1997, with each group's leverage as its small-sample factor."""
        deviations = np.zeros((len(self.seeds), groups.max() + 1))
        for own, means in zip(deviations, self._means(metric, name), strict=True):
            for units, values in means:
                rest = 1 - np.bincount(groups, units) / units.sum()
                errors = np.bincount(groups, units * (values - values[units].mean())) / units.sum()
                # An AUC equals either side's mean, and errs by both.
                own += errors / np.sqrt(np.where(rest > 0, rest, 1)) * (1 + (metric == "auc")) / len(means)
        return Term(self._by_seed(metric, name), deviations)

    def _shares(self, metric: str, name: str | None) -> np.ndarray:
        """Each unit's share in a score."""
        return np.mean([units / units.sum() for units, _ in self._means(metric, name)[0]], axis=0)

    def _group_df(self, metric: str, name: str | None) -> float:
        """0 where a class is one patient's, as nothing then shows how patients vary."""
        sides = [np.ptp(self.group_index[units]) for units, _ in self._means(metric, name)[0]]
        if len(self.indices(name)) == 1 and not all(sides):
            return 0.0
        return effective_df(np.bincount(self.group_index, self._shares(metric, name)))

    def interval(self, metric: str, name: str | None) -> tuple[float, float] | None:
        if len(self.by_seed(metric, name)) < len(self.seeds) or None in self.groups:
            return None
        if not (df := self._group_df(metric, name)):
            return None
        return score_interval(self._term(metric, name, self.group_index), self._shares(metric, name), df)

    @property
    def scored(self) -> np.ndarray:
        return np.array([calls.true_ids >= 0 for calls in self.calls])

    def labels(self, name: str) -> np.ndarray:
        return np.array([calls.true_ids == self.classes.index(name) for calls in self.calls])

    def by_unit(self) -> np.ndarray:
        units = np.arange(len(self.names))
        of_truth = [calls.probabilities[:, units, calls.true_ids].mean(axis=0) for calls in self.calls]
        return np.where(self.scored, of_truth, np.nan)

    def with_seeds(self, seeds: list[int | None]) -> Self:
        return replace(self, seeds=seeds, calls=[self.calls[self.seeds.index(seed)] for seed in seeds])

    def contrast(self, other: Self, metric: str, name: str | None) -> Contrast | None:
        if not self.by_seed(metric, name).size:
            return None
        shares, df = self._shares(metric, name), self._group_df(metric, name)
        a, b = (grid._term(metric, name, self.group_index) for grid in (self, other))
        # One image's worth of variance, or two patients that both changed sides would be beyond doubt.
        side_tests, slack = SideTests(), float(shares.max() ** 2)
        if metric == "auc":
            first, second = (grid._term(metric, name, np.arange(len(shares))) for grid in (self, other))
            side_tests = delong_test(first.pooled() - second.pooled())
            # Near 1 a sample often lacks the few images that tell two models apart, so here it is a floor.
            slack = max(slack - float(((a.pooled() - b.pooled()).deviations ** 2).sum()), 0.0)
        groups = len(set(self.group_index[shares > 0])) if df else 1
        return Contrast(a, b, groups, df, int(np.count_nonzero(shares)), side_tests, slack)
