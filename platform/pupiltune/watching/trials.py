"""Lays a study's runs out as Optuna studies, for optuna-dashboard."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from pupiltune.plans.sampler import STATES
from pupiltune.watching.view import RunView, StudyView


class Trials:
    def __init__(self) -> None:
        self._times: dict[tuple[str, str], tuple[datetime, datetime]] = {}

    def storage(self, view: StudyView) -> optuna.storages.InMemoryStorage:
        """One Optuna study for each method's trials, and one for the other runs."""
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        storage, studies = optuna.storages.InMemoryStorage(), defaultdict(list)
        for run in view.runs:
            names = {
                "search": f"{run.entry.method} trials",
                "confirm": "finalists",
                "auxiliary": "auxiliary runs",
                "ablation": view.title,
            }
            studies[names[run.entry.stage]].append(run)
        space = view.study.identity.get("search", {}).get("space", {}) if view.study else {}
        for name, runs in studies.items():
            study = storage.create_new_study([StudyDirection.MAXIMIZE], name)
            storage.set_study_system_attr(
                study, "study:metric_names", [f"validation {runs[0].record.headline.title}"]
            )
            keys = dict.fromkeys(key for run in runs for key in run.entry.values)
            scales = {key: _scale(key, runs, space.get(key, [])) for key in keys}
            for run in runs:
                storage.create_new_trial(study, self._trial(run, scales))
        return storage

    def _trial(self, run: RunView, scales: dict[str, BaseDistribution]) -> FrozenTrial:
        record, entry = run.record, run.entry
        notes = {"run": record.id, "method": entry.method, "seed": entry.seed, "error": record.error}
        trial = optuna.trial.create_trial(
            state=STATES.get(record.status, TrialState.RUNNING),
            value=record.score if record.status in ("complete", "pruned") else None,
            params={key: _plain(value) for key, value in entry.values.items()},
            distributions={key: scales[key] for key in entry.values},
            intermediate_values={at.step: at.score for at in record.history},
            user_attrs={name: note for name, note in notes.items() if note is not None},
        )
        if (key := (record.id, record.status)) not in self._times and run.curves:
            end = datetime.fromtimestamp(run.curves[-1].time)
            self._times[key] = end - timedelta(seconds=record.seconds), end
        if key in self._times:
            trial.datetime_start, end = self._times[key]
            trial.datetime_complete = end if trial.state.is_finished() else None
        return trial


def _scale(key: str, runs: Sequence[RunView], ranges: Sequence[dict[str, Any]]) -> BaseDistribution:
    """One axis for a key, though it may have a range for each optimiser."""
    values = [_plain(run.entry.values[key]) for run in runs if key in run.entry.values]
    if ranges and all(one["choices"] is None for one in ranges):
        ends = [*values, *(one[end] for one in ranges for end in ("low", "high"))]
        return FloatDistribution(min(ends), max(ends), log=all(one["log"] for one in ranges))
    return CategoricalDistribution(list(dict.fromkeys(values)))


def _plain(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict) else value
