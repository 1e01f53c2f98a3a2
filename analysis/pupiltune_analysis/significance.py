"""Tests of a difference. They know nothing of the metric that differs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

ALPHA = 0.05
# Differences and deviations under this are rounding errors.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Term:
    """One side's score, or the paired differences. Leading axes let simulations test thousands at once."""

    by_seed: np.ndarray
    """(..., seeds)"""
    deviations: np.ndarray
    """(..., seeds, k): their squares sum to the variance that other groups would give a seed's score.
    The last axis runs over groups or over resamples of them, and means the same on both sides."""

    @classmethod
    def of_means(cls, means: np.ndarray, frames: np.ndarray) -> Self:
        """From a table (..., seeds, videos) of mean scores. Videos weigh by their `frames`."""
        weights = frames / frames.sum()
        by_seed, squares = means @ weights, weights @ weights
        scale = np.sqrt(weights * squares / (1 - squares)) if len(weights) > 1 else 0
        return cls(by_seed, (means - by_seed[..., None]) * scale)

    def pooled(self) -> "Term":
        """The mean over seeds, as if it were one seed."""
        return Term(self.by_seed.mean(axis=-1, keepdims=True), self.deviations.mean(axis=-2, keepdims=True))

    def __neg__(self) -> "Term":
        return Term(-self.by_seed, -self.deviations)

    def __sub__(self, other: "Term") -> "Term":
        return Term(self.by_seed - other.by_seed, self.deviations - other.deviations)


@dataclass(frozen=True)
class Estimate:
    difference: np.ndarray
    variance: np.ndarray
    margin: np.ndarray
    p_value: np.ndarray
    degrees_of_freedom: np.ndarray


def seed_group_test(terms: Sequence[Term], group_df: float, slack: float = 0.0) -> Estimate:
    """A quasi-F test, written as a t-test, in which both seeds and groups are random.

    The difference is the sum of `terms`, each with seeds of its own: `a - b` alone if the seeds are paired,
    else `a` and `-b`. It needs two seeds or two groups (`group_df` over 0). docs/statistics.md derives it.
    """
    difference = np.sum([term.by_seed.mean(axis=-1) for term in terms], axis=0)
    parts: list[tuple[np.ndarray, float]] = []
    groups = interaction = seeds = np.zeros_like(difference)
    if group_df:
        groups = (np.sum([term.deviations.mean(axis=-2) for term in terms], axis=0) ** 2).sum(axis=-1) + slack
        parts.append((groups, group_df))
    for term in terms:
        if (count := term.by_seed.shape[-1]) > 1:
            parts.append((term.by_seed.var(axis=-1, ddof=1) / count, count - 1))
            seeds = seeds + parts[-1][0]
            interaction = interaction + term.deviations.var(axis=-2, ddof=1).sum(axis=-1) / count
    # Both estimates hold the interaction, so it is taken off once, but never more than either holds.
    variance = groups + seeds - np.minimum(interaction, np.minimum(groups, seeds))
    error = np.maximum(np.sqrt(variance), _ROUNDING)
    spread = sum(part**2 / df for part, df in parts)
    fewest = min(df for _, df in parts)
    df = np.maximum(variance**2 / np.maximum(spread, _ROUNDING**4), fewest)
    difference = np.where(np.abs(difference) < _ROUNDING, 0.0, difference)
    margin = special.stdtrit(df, 1 - ALPHA / 2) * np.sqrt(variance)
    return Estimate(difference, variance, margin, 2 * special.stdtr(df, -np.abs(difference) / error), df)


def seed_video_test(tables: Sequence[np.ndarray], frames: np.ndarray) -> Estimate:
    """`seed_group_test` for tables (..., seeds, videos) of mean scores."""
    return seed_group_test([Term.of_means(table, frames) for table in tables], video_df(frames))


def video_df(frames: np.ndarray) -> float:
    """The degrees of freedom of `Term.of_means`; n − 1 for n videos of equal length."""
    if len(frames) < 2:
        return 0.0
    weights = frames / frames.sum()
    squares = weights @ weights
    return float((1 - squares) ** 2 / (squares - 2 * (weights**3).sum() + squares**2))


def effective_df(shares: np.ndarray) -> float:
    """One less than the effective number of groups (Kish's), given each one's share in a score."""
    return max(float(1 / (shares @ shares)) - 1, 1.0) if np.count_nonzero(shares) > 1 else 0.0


@dataclass(frozen=True)
class SideTests:
    """Tests that take every image as independent. None where the scores allow no such test."""

    paired_t: float | None = None
    paired_t_p: float | None = None
    wilcoxon_p: float | None = None
    effect_size: float | None = None
    """Cohen's d_z: the mean difference over its standard deviation."""
    delong_z: float | None = None
    delong_p: float | None = None


def delong_test(difference: Term) -> SideTests:
    """DeLong et al., Biometrics 1988, for a difference in AUC whose deviations run over single images."""
    error = float(np.linalg.norm(difference.deviations.mean(axis=0)))
    if error < _ROUNDING:
        return SideTests()
    z = float(difference.by_seed.mean()) / error
    return SideTests(delong_z=z, delong_p=float(2 * special.ndtr(-abs(z))))


def paired_tests(differences: np.ndarray) -> SideTests:
    count = len(differences)
    if count < 2 or np.abs(differences).max() < _ROUNDING:
        return SideTests()
    wilcoxon_p = _wilcoxon_p(np.where(np.abs(differences) < _ROUNDING, 0, differences))
    deviation = differences.std(ddof=1)
    if deviation < _ROUNDING:
        return SideTests(wilcoxon_p=wilcoxon_p)
    effect = float(differences.mean() / deviation)
    t = effect * math.sqrt(count)
    return SideTests(t, float(2 * special.stdtr(count - 1, -abs(t))), wilcoxon_p, effect)


def _wilcoxon_p(differences: np.ndarray) -> float:
    """scipy's default test, written out: scipy.stats takes longer to import than `compare` to run."""
    nonzero = differences[differences != 0]
    _, order, ties = np.unique(np.abs(nonzero), return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[order]
    if len(differences) > (50 if len(ties) == len(differences) else 13):
        return float(2 * special.ndtr(-abs(np.sign(nonzero) @ ranks) / np.linalg.norm(ranks)))
    # The chance of each sum of the ranks of one sign. Tied ranks end in a half, so all are doubled.
    doubled = (2 * ranks).astype(int)
    chances = np.eye(1, doubled.sum() + 1)[0]
    for rank in doubled:
        chances = (chances + np.roll(chances, rank)) / 2
    smaller = min(doubled[nonzero > 0].sum(), doubled[nonzero < 0].sum())
    return min(float(2 * chances[: smaller + 1].sum()), 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
