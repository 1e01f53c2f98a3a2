"""The 95 % interval of a proportion or an AUC, over groups and seeds."""

import numpy as np
from scipy import special

from pupiltune_analysis.significance import ALPHA, Term, seed_group_test

_ROUNDING = 1e-20


def score_interval(term: Term, shares: np.ndarray, df: float) -> tuple[float, float]:
    """Wilson's interval on the effective sample size, given each image's share in the score."""
    found = seed_group_test([term], df)
    value, variance = float(found.difference), float(found.variance)
    if variance > _ROUNDING:
        # Near 0 or 1 a sample's variance is mostly too small, so the size is never above that of its images.
        size, df = min(value * (1 - value) / variance, 1 / (shares @ shares)), float(found.degrees_of_freedom)
    else:
        size = df + 1  # a perfect score says nothing of how alike a group's images are, so each counts once
    pull = special.stdtrit(df, 1 - ALPHA / 2) ** 2 / size
    centre, half = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max(float((centre - half) / (1 + pull)), 0.0), min(float((centre + half) / (1 + pull)), 1.0)
