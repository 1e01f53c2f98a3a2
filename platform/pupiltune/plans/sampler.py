"""Optuna for one method: TPE proposes the trials, and ASHA (Li et al., MLSys 2020) stops the poor ones."""

import json
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from pupiltune.plans.tpe import BoundedTPE
from pupiltune_spaces.config import Config, applies_to
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.keys import lookup
from pupiltune_spaces.space import Range, SearchSettings, Space
from pupiltune_trainables.run_folder import RunRecord

# Progress is counted in thousandths of a run, since the number of steps may itself be searched.
_WHOLE_RUN = 1000
_MOST_DRAWS = 50
STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Sampler:
    """Its study lives in memory. A resumed search rebuilds it, rungs included, by replaying the runs."""

    def __init__(self, base: Config, space: Space, search: SearchSettings, first_rung: float) -> None:
        self._config, self._base, self.space, self._search = base, base.content(), space, search
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        pruner = optuna.pruners.SuccessiveHalvingPruner(math.ceil(first_rung * _WHOLE_RUN), search.reduction)
        self.study = optuna.create_study(direction="maximize", pruner=pruner)
        self._trials: list[optuna.Trial] = []

    def ask(self, given: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
        """A trial's number and values. Those `given` are kept, or moved to the nearer end of their range."""
        number = len(self._trials)
        for attempt in range(_MOST_DRAWS):
            trial, values = self._draw({} if attempt else given, seed=(self._search.seed, number, attempt))
            try:
                self._config.changed(values, "A trial from search.space")
                break
            except InputError:  # such as an even kernel between two odd ones
                self.study.tell(trial, state=TrialState.FAIL)
                if attempt == _MOST_DRAWS - 1:
                    raise
        self._trials.append(trial)
        return number, values

    def _draw(self, given: Mapping[str, Any], seed: tuple[int, ...]) -> tuple[optuna.Trial, dict[str, Any]]:
        # Seeded per trial, so that a resumed search proposes what an unbroken one would.
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            self.study.sampler = BoundedTPE(
                self.study,
                seed=int(np.random.SeedSequence(seed).generate_state(1)[0]),
                n_startup_trials=min(10, max(3, (self._search.trials or 30) // 3)),
                multivariate=True,
                group=True,
            )
        if given:
            self.study.enqueue_trial(
                {
                    _name(key, option): _choice(value, option)
                    for key in given.keys() & self.space.keys()
                    for option in self.space[key]
                    if (value := option.clipped(given[key])) in option
                }
            )
        trial, values = self.study.ask(), dict[str, Any]()
        for key, options in self.space.items():
            held = next((option for option in options if self._holds(option, values)), None)
            if held is not None and applies_to(
                self._value("method.name", values), key, self._config.method.name, self._config.data.task
            ):
                values[key] = self._suggest(trial, key, held)
        return trial, values

    def base_values(self) -> dict[str, Any]:
        return {key: self._value(key, {}) for key in self.space}

    def should_stop(self, number: int, step: int, steps: int, score: float) -> bool:
        trial = self._trials[number]
        with warnings.catch_warnings(action="ignore"):  # a retried run reports its steps again
            trial.report(score, _WHOLE_RUN * step // steps)
        return step < steps and trial.should_prune()

    def tell(self, number: int, record: RunRecord) -> None:
        self.study.tell(
            self._trials[number],
            record.score if record.status == "complete" else None,
            STATES[record.status],
        )

    def _value(self, key: str, values: Mapping[str, Any]) -> Any:
        try:
            return values[key] if key in values else lookup(self._base, key)
        except KeyError:
            return None

    def _holds(self, option: Range, values: Mapping[str, Any]) -> bool:
        return all(self._value(key, values) == wanted for key, wanted in option.when.items())

    def _suggest(self, trial: optuna.Trial, key: str, option: Range) -> Any:
        name = _name(key, option)
        if option.choices is not None:
            labels = [_choice(choice, option) for choice in option.choices]
            return option.choices[labels.index(trial.suggest_categorical(name, labels))]
        low, high = option.extremes
        # The setting's own type decides: `0` to `1` is a real range for λ, and `1e3` to `1e4` a whole one for steps.
        known = self._value(key, {})
        if isinstance(known, int) or (not isinstance(known, float) and isinstance(low + high, int)):
            return trial.suggest_int(name, int(low), int(high), log=option.log)
        return trial.suggest_float(name, low, high, log=option.log)


def _name(key: str, option: Range) -> str:
    """Optuna needs one name for each range of a key."""
    return f"{key} ({', '.join(map(str, option.when.values()))})" if option.when else key


def _choice(value: Any, option: Range) -> Any:
    """Optuna stores only plain values as choices."""
    return json.dumps(value) if option.choices and isinstance(value, list | dict) else value
