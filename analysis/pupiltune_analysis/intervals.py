"""The 95 % interval of a proportion or an AUC, over groups and seeds. docs/statistics.md gives the reasons."""

import numpy as np
from scipy import special

from pupiltune_analysis.significance import ALPHA, Term, seed_group_test

_ROUNDING = 1e-12


def score_interval(term: Term, shares: np.ndarray, df: float) -> tuple[float, float]:
    """`shares` are the images'. No score gets a better lower end than a perfect one would."""
    low, high = _wilson(term, shares, df)
    if_perfect, _ = _wilson(Term(np.ones(1), np.zeros((1, 1))), shares, df)
    return min(low, if_perfect), max(high, 1 - if_perfect)


def _wilson(term: Term, shares: np.ndarray, df: float) -> tuple[float, float]:
    """Wilson's interval, on the sample size that groups and seeds leave."""
    over_groups, over_both = (float(seed_group_test([own], df).variance) for own in (term.pooled(), term))
    value, seeds = float(term.by_seed.mean()), len(term.by_seed)
    # From here on variances are in units of one image's, which makes each the inverse of a sample size.
    one_image, of_images, of_groups = max(value * (1 - value), _ROUNDING), shares @ shares, 1 / (df + 1)
    # Few errors say little of how alike a group's images are, so half an error's worth says "halfway".
    assumed, weight = (of_images + of_groups) / 2, of_groups / 2
    clustered = max((over_groups + weight * assumed) / (one_image + weight), of_images)
    variance = clustered + (over_both - over_groups) / one_image
    # Satterthwaite's degrees of freedom, from the parts that are estimated.
    doubt = (clustered - of_images) ** 2 / df
    if seeds > 1:
        doubt += (term.by_seed.var(ddof=1) / seeds / one_image) ** 2 / (seeds - 1)
    freedom = max(variance**2 / max(doubt, _ROUNDING**2), 1)
    pull = special.stdtrit(freedom, 1 - ALPHA / 2) ** 2 * variance
    middle, margin = value + pull / 2, np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return max(float((middle - margin) / (1 + pull)), 0.0), min(float((middle + margin) / (1 + pull)), 1.0)
