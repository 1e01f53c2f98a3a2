"""One class's precision and recall as pycocotools computes them, on many resamples of the groups at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pupiltune_analysis.detection import CONFIDENT, hits

_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Ranking:
    """One model's predictions of one class, most confident first."""

    confidences: np.ndarray
    matches: np.ndarray
    groups: np.ndarray
    """Each prediction's group."""
    labeled: np.ndarray
    """The number of true boxes in each group."""

    @cached_property
    def counts(self) -> dict[str, np.ndarray]:
        """By group, at the operating confidence and an IoU of 0.5."""
        confident, right = self.confidences >= CONFIDENT, self.matches & 1 == 1
        found, false = (
            np.bincount(self.groups[confident & kind], minlength=len(self.labeled))
            for kind in (right, ~right)
        )
        return {"labeled": self.labeled, "found": found, "missed": self.labeled - found, "false": false}

    def scores(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """Each metric on each resample, NaN on one with no true box. `draws` (groups, resamples) are counts."""
        labeled, found, false = (self.counts[key] @ draws for key in ("labeled", "found", "false"))
        present, labeled = labeled > 0, labeled.clip(1)
        precisions, recalls = self._averages(draws, labeled)
        scores = {
            "map": precisions.mean(axis=0),
            "ap50": precisions[0],
            "ar": recalls.mean(axis=0),
            "precision": found / (found + false).clip(1),
            "recall": found / labeled,
            "f1": 2 * found / (labeled + found + false),
        }
        return {metric: np.where(present, values, np.nan) for metric, values in scores.items()}

    @cached_property
    def _stretches(self) -> tuple[np.ndarray, sparse.csr_array]:
        """The predictions that ever match, and the groups of those from each back to the one before.

        Interpolated precision peaks only at a match, so the many false boxes between need just be counted.
        """
        ends = np.flatnonzero(self.matches)
        starts = np.concatenate([[0], ends + 1])
        members = (np.ones(starts[-1]), self.groups[: starts[-1]], starts)
        return ends, sparse.csr_array(members, (len(ends), len(self.labeled)))

    def _averages(self, draws: np.ndarray, labeled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Average precision and the highest recall, each (IoU thresholds, resamples)."""
        ends, stretches = self._stretches
        seen, weights = (stretches @ draws).cumsum(axis=0).clip(1), draws[self.groups[ends]]
        at_thresholds = hits(self.matches[ends]).T
        precisions, recalls = np.zeros((2, len(at_thresholds), draws.shape[1]))
        for threshold, hit in enumerate(at_thresholds):
            if hit.any():
                found = weights[hit].cumsum(axis=0)
                best = np.maximum.accumulate((found / seen[hit])[::-1], axis=0)[::-1]
                newly_reached = np.diff(_levels_reached(found / labeled), axis=0, prepend=0)
                precisions[threshold] = np.einsum("ij,ij->j", best, newly_reached) / len(_RECALLS)
                recalls[threshold] = found[-1] / labeled
        return precisions, recalls


def _levels_reached(recall: np.ndarray) -> np.ndarray:
    """How many of the 101 levels are at most `recall`. Some lie a rounding error over their hundredth."""
    nearest = (recall * 100 + 0.5).astype(np.intp)
    return nearest + (_RECALLS[nearest] <= recall)
