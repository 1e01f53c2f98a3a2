"""Which settings mattered in one method's search, by Optuna's PED-ANOVA (Watanabe et al., IJCAI 2023)."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import optuna
import pyarrow as pa
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

FEWEST_TRIALS = 6
_TOP_SHARE = 0.25


def importances(trials: pa.Table, keys: Sequence[str], score: str) -> dict[str, float]:
    """Each varied setting's share in what sets the best quarter of the trials apart, largest first.

    Empty when too few trials have ended, or when they all did equally well.
    """
    ended = [trial for trial in trials.to_pylist() if trial["status"] in ("complete", "pruned", "failed")]
    standings = [_standing(trial, trial[score]) for trial in ended]
    scales = {key: scale for key in keys if (scale := _scale([trial.get(key) for trial in ended]))}
    if len(ended) < FEWEST_TRIALS or len(set(standings)) < 2 or not scales:
        return {}
    # This brings scikit-learn, which takes a second.
    from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances

    ranks = {standing: rank for rank, standing in enumerate(sorted(set(standings)))}
    study = _quiet_study()
    for trial, standing in zip(ended, standings, strict=True):
        active = {key: scale for key, scale in scales.items() if trial[key] is not None}
        study.add_trial(
            optuna.trial.create_trial(
                params={key: positions[repr(trial[key])] for key, (_, positions) in active.items()},
                distributions={key: distribution for key, (distribution, _) in active.items()},
                value=ranks[standing],
            )
        )
    evaluator = PedAnovaImportanceEvaluator(target_quantile=_TOP_SHARE)
    with warnings.catch_warnings(action="ignore"):  # about settings that few trials used
        shares = get_param_importances(study, evaluator=evaluator, normalize=False)
    total = sum(shares.values())
    return {key: float(share / total) for key, share in shares.items()} if total > 1e-12 else {}


def _standing(trial: dict[str, Any], score: float | None) -> tuple[float, float]:
    """Orders trials by how far they got, and by score only among those that got equally far."""
    if trial["status"] == "failed" or score is None or math.isnan(score):
        return (-math.inf, 0)
    return (math.inf if trial["status"] == "complete" else trial["steps"], score)


def _scale(values: list[Any]) -> tuple[BaseDistribution, dict[str, int]] | None:
    """Numbers enter by their rank, so it does not matter whether they were drawn on a log scale."""
    distinct = {repr(value): value for value in values if value is not None}
    if len(distinct) < 2:
        return None
    if len(distinct) > 3 and all(type(value) in (int, float) for value in distinct.values()):
        order = sorted(distinct, key=distinct.__getitem__)
        return FloatDistribution(0, len(order) - 1), {name: rank for rank, name in enumerate(order)}
    return CategoricalDistribution(range(len(distinct))), {name: index for index, name in enumerate(distinct)}


def _quiet_study() -> optuna.Study:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        return optuna.create_study(direction="maximize")
    finally:
        optuna.logging.set_verbosity(verbosity)
