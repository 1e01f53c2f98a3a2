"""Runs a dispatcher's requests as the trials of one Ray Tune experiment, so that its actors are reused."""

import tempfile
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from pupiltune.execution.dispatch import Dispatcher
from pupiltune.execution.layout import Layout
from pupiltune.execution.trial import Trial
from pupiltune.plans.plan import Request
from pupiltune_spaces.errors import TrainingError
from pupiltune_trainables.run_folder import Validation

_RETRIES = 2


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher, first: Request) -> None:
        super().__init__()
        self.dispatcher, self._ready = dispatcher, [first]
        self.requests: dict[str, Request] = {}
        self.broken = False

    def suggest(self, trial_id: str) -> Any:
        if self.broken:
            return Searcher.FINISHED
        if request := self._ready.pop() if self._ready else self.dispatcher.take():
            self.requests[trial_id] = request
            return {"job": request.job}
        return Searcher.FINISHED if self.dispatcher.idle else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if error:
            self.broken = True
        else:
            self.dispatcher.end(self.requests.pop(trial_id))

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher to resume from. A study resumes from its own folder instead."""
        return {}


class _Scheduler(FIFOScheduler):
    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self._searcher = searcher

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        request = self._searcher.requests[trial.trial_id]
        stop = self._searcher.dispatcher.should_stop(request, Validation.model_validate(result))
        return self.STOP if stop else self.CONTINUE


def run_trials(dispatcher: Dispatcher, first: Request, layout: Layout, private: bool, folder: Path) -> None:
    searcher = _Searcher(dispatcher, first)
    # A trial with several workers only waits for them, and they ask for their own resources.
    resources = layout.worker_resources if first.job.config.train.workers == 1 else {"memory": 1.0}
    with tempfile.TemporaryDirectory(prefix=".ray-", dir=folder, ignore_cleanup_errors=True) as scratch:
        results = tune.Tuner(
            tune.with_resources(Trial, tune.PlacementGroupFactory([resources])),
            param_space={"layout": layout, "private": private},
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_Scheduler(searcher),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=_RETRIES),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
        if searcher.broken:
            cause = str(results.errors[-1]).strip()[-600:]
            raise TrainingError(
                f"A run broke off {_RETRIES + 1} times: {cause}\nThe same command goes on from here."
            )
