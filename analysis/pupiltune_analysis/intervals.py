"""The 95 % interval of a proportion or an AUC, over groups and seeds."""

import numpy as np
from scipy import special

from pupiltune_analysis.significance import ALPHA, Term, effective_df, seed_group_test


def score_interval(
    term: Term, shares: np.ndarray, groups: np.ndarray, *, is_auc: bool
) -> tuple[float, float] | None:
    """Wilson's interval on the effective sample size. `shares` and `groups` have an entry per image."""
    by_group = np.bincount(groups, shares)
    if not (df := effective_df(by_group)):
        return None
    found = seed_group_test([term], df)
    value, variance = float(found.difference), float(found.variance)
    size = value * (1 - value) / variance if variance > 1e-20 else 1 / (by_group @ by_group)
    if not is_auc:
        size = min(size, 1 / (shares @ shares))
    pull = special.stdtrit(found.degrees_of_freedom if variance > 1e-20 else df, 1 - ALPHA / 2) ** 2 / size
    centre, half = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max(float((centre - half) / (1 + pull)), 0.0), min(float((centre + half) / (1 + pull)), 1.0)
