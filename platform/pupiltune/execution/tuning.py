"""Runs a dispatcher's requests as the trials of one Ray Tune experiment, so that its actors are reused."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher
from ray.tune.utils.object_cache import _ObjectCache

from pupiltune.execution.assignment import Assignment
from pupiltune.execution.capacity import live_nodes
from pupiltune.execution.cluster import ray_scratch
from pupiltune.execution.dispatch import Dispatcher
from pupiltune.execution.faults import Fault, halt
from pupiltune.execution.layout import Layout
from pupiltune.execution.trial import Trial
from pupiltune.plans.plan import Request
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import Validation

_SECONDS_TO_WIND_DOWN = 20


class _Searcher(Searcher):
    def __init__(self, dispatcher: Dispatcher, first: Request, assign: Callable[[Job], Assignment]) -> None:
        super().__init__()
        self.dispatcher, self._ready, self._assign = dispatcher, [first], assign
        self.requests: dict[str, Request] = {}
        self.error: Exception | None = None
        self.deadline = math.inf

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """Tune would take an error of the driver's for the trial's, or bury it in one of its own."""
        try:
            yield
        except Exception as error:
            self.error = self.error or (halt(error) if isinstance(error, OSError) else error)
            self.deadline = min(self.deadline, time.monotonic() + _SECONDS_TO_WIND_DOWN)
            self.dispatcher.wind_down()

    def suggest(self, trial_id: str) -> Any:
        with self.keeping_errors():
            if not self.error and (request := self._ready.pop() if self._ready else self.dispatcher.take()):
                self.requests[trial_id] = request
                return {"assignment": self._assign(request.job)}
        return Searcher.FINISHED if self.error or self.dispatcher.idle else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if not error:
            self.end(trial_id, (result or {}).get("fault"))

    def end(self, trial_id: str, fault: Fault | None) -> None:
        with self.keeping_errors():
            if request := self.requests.pop(trial_id, None):
                self.dispatcher.end(request, fault)

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its searcher to resume from. A study resumes from its own folder instead."""
        return {}


class _Scheduler(FIFOScheduler):
    def __init__(self, searcher: _Searcher) -> None:
        super().__init__()
        self._searcher = searcher

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        with self._searcher.keeping_errors():
            request = self._searcher.requests[trial.trial_id]
            if not self._searcher.dispatcher.should_stop(request, Validation.model_validate(result)):
                return self.CONTINUE
        return self.STOP

    def on_trial_error(self, tune_controller: Any, trial: Any) -> None:
        self._searcher.end(trial.trial_id, Fault.lost(Path(trial.error_file).read_text()))

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Tune starts waiting trials in order anyway. Its own choice goes through all that ever were."""
        if self._searcher.error and time.monotonic() > self._searcher.deadline:
            raise self._searcher.error  # a trial that waits for a node may never end


def _keeping_idle_actors(resources: tune.PlacementGroupFactory, count: int) -> AbstractContextManager[Any]:
    """Tune keeps only one, so at each of a search's stages the others would start, and import torch, anew."""
    idle = _ObjectCache()
    idle.increase_max(resources, by=count)
    return mock.patch("ray.tune.execution.tune_controller._ObjectCache", return_value=idle)


def run_trials(
    dispatcher: Dispatcher, first: Request, layout: Layout, assign: Callable[[Job], Assignment]
) -> None:
    searcher = _Searcher(dispatcher, first, assign)
    # A trial with several workers only waits for them, and they ask for their own resources.
    resources = tune.PlacementGroupFactory(
        [layout.worker_resources if layout.workers == 1 else {"memory": 1.0}]
    )
    # On other nodes, idle actors would stop an autoscaler from ending them, and could die unnoticed.
    # An idle actor would also hold on to the several workers of its pruned trial.
    on_this_node = layout.runs_on(live_nodes()[:1]) >= layout.slots
    with (
        ray_scratch() as scratch,
        _keeping_idle_actors(resources, layout.slots if on_this_node and layout.workers == 1 else 0),
        # It lists retried trials as lost.
        mock.patch.object(logging.getLogger("ray.tune.tune"), "disabled", True),
    ):
        tune.Tuner(
            tune.with_resources(Trial, resources),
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
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.error:
        raise searcher.error
