"""Measures how long a run will take, from a few of its own steps."""

import time
from collections.abc import Callable
from dataclasses import replace

from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import HeldOut, Job
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.pace import Pace
from pupiltune_trainables.scoring import Scorer

_FRAMES, _SECONDS = 8, 1.0


def _seconds(work: Callable[[], object]) -> float:
    work()  # the first call allocates memory and picks kernels
    began, calls = time.perf_counter(), 0
    while time.perf_counter() - began < _SECONDS:
        work()
        calls += 1
    return (time.perf_counter() - began) / calls


def measure(job: Job, hardware: Hardware) -> Pace:
    job = replace(job, config=job.config.model_copy(update={"method": job.config.method.standing_alone()}))
    method = build_method(job, hardware)
    frames = HeldOut(job.dataset, job.selection().val[:_FRAMES])
    scorer = Scorer(method.model, method.task, hardware)
    return Pace(
        step=_seconds(lambda: float(method.step(job.config.train.steps - 1))),
        quick_frame=_seconds(lambda: scorer.scores("val", frames, quick=True)) / len(frames.rows),
        frame=_seconds(lambda: scorer.scores("val", frames)) / len(frames.rows),
    )
