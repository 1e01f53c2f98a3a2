"""Shortens a search's runs until enough of them fit in its hours."""

import math

from pupiltune.execution.cluster import Cluster
from pupiltune.execution.layout import Layout
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.study import Study
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.job import Job
from pupiltune_trainables.pace import Pace

_FEWEST_STEPS, _ROUNDING = 100, 20
# Left for starting Ray, for the tests and the report, and for runs that slow each other down.
_USABLE_SHARE = 0.85


def fitted(study: Study, dataset: Dataset, folder: StudyFolder, cluster: Cluster, layout: Layout) -> Study:
    """A search that resumes keeps the length that it began with, so further hours buy further trials."""
    if not (study.search.fit_trials and study.search.hours):
        return study
    if folder.record_file.exists():
        steps = min(study.train.steps, folder.record().identity.get("train", {}).get("steps", math.inf))
    else:
        job = Job(study.base, dataset, folder.run("timing"))
        steps = fitting_steps(study, job, _pace(job, cluster, layout), layout.slots)
    return study.model_copy(update={"train": study.train.model_copy(update={"steps": steps})})


def fitting_steps(study: Study, job: Job, pace: Pace, slots: int) -> int:
    search, train, arms = study.search, study.train, sum(base.runs_needed for base in study.search_bases())
    assert search.fit_trials
    assert search.hours
    trials = min(search.fit_trials, search.trials or search.fit_trials)
    # The finalists wait for the last trial, so each stage takes whole rounds of the slots.
    rounds = sum(
        math.ceil(arms * runs / slots) for runs in (trials, min(search.top, trials) * study.study.seeds)
    )
    usable, step, scoring = _USABLE_SHARE * 3600, pace.step / train.workers, pace.scoring_seconds(job)
    steps, fewest = int((usable * search.hours / rounds - scoring) / step), min(train.steps, _FEWEST_STEPS)
    if steps < fewest:
        needed = math.ceil(100 * rounds * (fewest * step + scoring) / usable) / 100
        raise InputError(
            f"search.hours is {search.hours}, but at {step:.2g} s a step even runs of {fewest} steps need {needed}. "
            "Raise it, or lower data.size, search.fit_trials or study.seeds."
        )
    return min(train.steps, max(fewest, steps - steps % _ROUNDING))


def _pace(job: Job, cluster: Cluster, layout: Layout) -> Pace:
    """Timed where the trials will run: a cluster's head may have no GPU."""
    if cluster.is_private:
        return _measured(job, layout)
    import ray

    from pupiltune.execution.supply import Supply

    supply = Supply.of(job)

    @ray.remote(num_cpus=layout.threads, num_gpus=layout.gpus, max_calls=1)
    def on_worker() -> Pace:
        supply.fetch()
        return _measured(job, layout)

    return ray.get(on_worker.remote())


def _measured(job: Job, layout: Layout) -> Pace:
    from pupiltune_trainables.timing import measure

    return measure(job, layout.claim(job.config.train))
