"""What an ablation would train, how long that would take, and whether it could find anything."""

import pyarrow.compute as pc
from rich import box
from rich.table import Table

from pupiltune.console import console, describe, duration, say
from pupiltune.execution.layout import Layout
from pupiltune.plans.ablation import Ablation
from pupiltune_analysis.metrics import VOCABULARIES
from pupiltune_analysis.power import OUTLOOKS, detection_rate
from pupiltune_spaces.tasks import HEADLINES
from pupiltune_trainables.job import Job
from pupiltune_trainables.pace import Pace

_ENOUGH_POWER = 0.8


def print_runs(ablation: Ablation, layout: Layout) -> float:
    """Returns the estimated seconds."""
    paces: dict[str, Pace] = {}
    table = Table("Run", "Method", "Seed", "Fold", "Settings", "Time", box=box.SIMPLE_HEAD)
    times = []
    for run, request in ablation.requests.items():
        entry, is_done = request.entry, request.job.is_done()
        if not is_done:
            times.append(_seconds(request.job, layout, paces))
        fold, time = "" if entry.fold is None else str(entry.fold), "done" if is_done else duration(times[-1])
        table.add_row(run, entry.method, str(entry.seed), fold, describe(entry.values), time)
    console.print(table)
    total = max([sum(times) / layout.slots, *times])
    say(
        f"{len(ablation.requests)} runs, {len(times)} of them still to train: about {duration(total)}, "
        f"{layout.slots} at a time, by steps timed on this machine."
    )
    return total


def _seconds(job: Job, layout: Layout, paces: dict[str, Pace]) -> float:
    from pupiltune_trainables.timing import measure

    config, record = job.config, job.folder.record() if job.folder.record_file.exists() else None
    kind = repr(
        (
            config.model,
            config.data.shape,
            config.batch_counts,
            config.method.name,
            config.augment.crop,
            config.augment.albumentations,
            config.scoring.flips,
        )
    )
    if kind not in paces:
        paces[kind] = measure(job, layout.claim(config.train))
    return paces[kind].seconds(job, record.step if record else 0)


def power_warning(ablation: Ablation) -> list[str]:
    jobs = {job.config.data.fold: job for job in ablation.jobs() if "test" in job.tests}.values()
    groups = [job.dataset.frames["group"].take(job.tests["test"].rows) for job in jobs]
    videos, frames = sum(pc.count_distinct(part).as_py() for part in groups), sum(map(len, groups))
    if not videos:
        return []
    seeds, task = ablation.study.study.seeds, ablation.study.data.task
    gain, group = OUTLOOKS[task].gain, VOCABULARIES[task].group
    rate = detection_rate(gain=gain, videos=videos, frames=frames, seeds=seeds, task=task)
    if rate >= _ENOUGH_POWER:
        return []
    mend = (
        f"Add seeds or labelled {group}s"
        if ablation.study.data.folds
        else f"Test on every {group} with data.folds=5, or add seeds"
    )
    return [
        f"Warning: too few test {group}s or seeds ({videos} and {seeds}). In simulation, such a study finds "
        f"a true gain of {gain} {HEADLINES[task].title} {rate:.0%} of the time. {mend}."
    ]
