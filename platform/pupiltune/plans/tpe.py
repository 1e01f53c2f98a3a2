"""Optuna's TPE with a memory of fixed size, so that the thousandth proposal costs no more than the hundredth."""

import heapq
from collections.abc import Container
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

_REMEMBERED = 100
_BEST = _REMEMBERED // 10  # the share that TPE counts as good


class _Memory:
    """A study with only its best trials, and its latest."""

    def __init__(self, study: optuna.Study) -> None:
        self._study, trials = study, study.get_trials(deepcopy=False)
        ended = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.PRUNED])
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        best = heapq.nlargest(_BEST, complete, key=lambda trial: trial.values[0])
        running = study.get_trials(deepcopy=False, states=[TrialState.RUNNING])
        kept = {trial.number for trial in (*best, *ended[-_REMEMBERED:], *running)}
        self._trials = [trials[number] for number in sorted(kept)]

    def _get_trials(
        self, deepcopy: bool = True, states: Container[TrialState] | None = None, use_cache: bool = False
    ) -> list[FrozenTrial]:
        return [trial for trial in self._trials if states is None or trial.state in states]

    get_trials = _get_trials

    def __getattr__(self, name: str) -> Any:
        return getattr(self._study, name)


class BoundedTPE(optuna.samplers.TPESampler):
    """For one proposal from `study`."""

    def __init__(self, study: optuna.Study, **options: Any) -> None:
        super().__init__(**options)
        self._memory: Any = _Memory(study)

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Any:
        return super().infer_relative_search_space(self._memory, trial)

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Any) -> Any:
        return super().sample_relative(self._memory, trial, search_space)

    def sample_independent(self, study: optuna.Study, trial: FrozenTrial, *parameter: Any) -> Any:
        return super().sample_independent(self._memory, trial, *parameter)
