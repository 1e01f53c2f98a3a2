"""Tests of a mean difference. They know nothing of the metric that differs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

ALPHA = 0.05
# Differences and deviations under this are rounding errors.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """Arrays hold one value per comparison, so that simulations can test thousands at once."""

    difference: np.ndarray
    margin: np.ndarray
    p_value: np.ndarray
    degrees_of_freedom: np.ndarray


def seed_video_test(terms: Sequence[np.ndarray], frames: np.ndarray) -> Estimate:
    """A quasi-F test, written as a t-test, in which both seeds and videos are random.

    The difference is the sum of `terms`, each a table (..., seeds, videos) of mean scores with seeds of its
    own: one table of differences if the seeds are paired, else `a` and `-b`. Videos weigh by their `frames`.
    It needs two videos or two seeds. docs/statistics.md derives it.
    """
    weights = frames / frames.sum()
    by_video = sum((term.mean(axis=-2) for term in terms), np.zeros(len(weights)))
    difference = by_video @ weights
    squares = weights @ weights
    parts: list[tuple[np.ndarray, float]] = []
    videos = interaction = seeds = np.zeros_like(difference)
    if len(weights) > 1:
        video_df = (1 - squares) ** 2 / (squares - 2 * (weights**3).sum() + squares**2)
        videos = _variance_over_videos(by_video, weights)
        parts.append((videos, video_df))
    for term in terms:
        if (count := term.shape[-2]) > 1:
            parts.append(((term @ weights).var(axis=-1, ddof=1) / count, count - 1))
            seeds = seeds + parts[-1][0]
            if len(weights) > 1:
                residual = _variance_over_videos(term - term.mean(axis=-2, keepdims=True), weights)
                interaction = interaction + residual.sum(axis=-1) / (count * (count - 1))
    # Both estimates hold the interaction, so it is taken off once, but never more than either holds.
    variance = videos + seeds - np.minimum(interaction, np.minimum(videos, seeds))
    error = np.maximum(np.sqrt(variance), _ROUNDING)
    spread = sum(part**2 / df for part, df in parts)
    fewest = min(df for _, df in parts)
    df = np.maximum(variance**2 / np.maximum(spread, _ROUNDING**4), fewest)
    difference = np.where(np.abs(difference) < _ROUNDING, 0.0, difference)
    margin = special.stdtrit(df, 1 - ALPHA / 2) * np.sqrt(variance)
    return Estimate(difference, margin, 2 * special.stdtr(df, -np.abs(difference) / error), df)


def _variance_over_videos(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The variance of the weighted mean along the last axis; s²/n when the weights are equal."""
    squares = weights @ weights
    return (values - (values @ weights)[..., None]) ** 2 @ weights * squares / (1 - squares)


@dataclass(frozen=True)
class PairedTests:
    """Tests that take every image as independent. None where the differences allow no test."""

    paired_t: float | None = None
    paired_t_p: float | None = None
    wilcoxon_p: float | None = None
    effect_size: float | None = None
    """Cohen's d_z: the mean difference over its standard deviation."""


def paired_tests(differences: np.ndarray) -> PairedTests:
    count = len(differences)
    if count < 2 or np.abs(differences).max() < _ROUNDING:
        return PairedTests()
    wilcoxon_p = _wilcoxon_p(np.where(np.abs(differences) < _ROUNDING, 0, differences))
    deviation = differences.std(ddof=1)
    if deviation < _ROUNDING:
        return PairedTests(wilcoxon_p=wilcoxon_p)
    effect = float(differences.mean() / deviation)
    t = effect * math.sqrt(count)
    return PairedTests(t, float(2 * special.stdtr(count - 1, -abs(t))), wilcoxon_p, effect)


def _wilcoxon_p(differences: np.ndarray) -> float:
    """scipy's default test. Its large-sample form is written out, as a report can need thousands."""
    if len(differences) <= 50:
        from scipy import stats  # slow to import

        return float(stats.wilcoxon(differences).pvalue)
    nonzero = differences[differences != 0]
    _, order, ties = np.unique(np.abs(nonzero), return_inverse=True, return_counts=True)
    ranks = (ties.cumsum() - (ties - 1) / 2)[order]
    return float(2 * special.ndtr(-abs(np.sign(nonzero) @ ranks) / np.linalg.norm(ranks)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()
