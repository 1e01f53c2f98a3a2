"""The 95 % interval of a proportion or an AUC, over groups and seeds."""

import numpy as np
from scipy import special

from pupiltune_analysis.significance import ALPHA, Term, seed_group_test

_ROUNDING = 1e-20


def score_interval(term: Term, shares: np.ndarray, df: float) -> tuple[float, float]:
    """Wilson's interval over groups, widened by what seeds add to the margin. `shares` are the images'."""
    over_groups, over_both = (seed_group_test([own], df) for own in (term.pooled(), term))
    value, variance = float(over_groups.difference), float(over_groups.variance)
    # Near 0 or 1 a sample's variance is mostly too small, so the effective size is never above the images'.
    # A perfect score says nothing of how alike a group's images are, so there each group counts once.
    size = min(value * (1 - value) / variance, 1 / (shares @ shares)) if variance > _ROUNDING else df + 1
    pull = special.stdtrit(df, 1 - ALPHA / 2) ** 2 / size
    ends = (value + pull / 2 + np.array([-1, 1]) * np.sqrt(pull * value * (1 - value) + pull**2 / 4)) / (
        1 + pull
    )
    below, above = np.sqrt((ends - value) ** 2 + max(over_both.margin**2 - over_groups.margin**2, 0))
    return max(value - float(below), 0.0), min(value + float(above), 1.0)
