"""Carries out one run, which needs no plan and no Tune: in this process if it can, and else on Ray Train."""

from collections.abc import Iterable

from pupiltune.console import say
from pupiltune.execution.assignment import Assignment
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.executor import assignment
from pupiltune.execution.faults import Fault, Faults
from pupiltune.execution.layout import Layout
from pupiltune.lease import Lease
from pupiltune.live import Board
from pupiltune.stopping import stopping_gently
from pupiltune_spaces.tasks import HEADLINES
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import Validation


def execute_one(job: Job, title: str, cluster: Cluster, layout: Layout, lease: Lease) -> None:
    if needs_ray := layout.workers > 1 or not cluster.is_private:
        cluster.start()
    with Board() as board, stopping_gently(lease):
        board.start(title, {}, job.folder, job.folder.record())
        if needs_ray:
            _on_ray(job, cluster, layout, lease)
        else:
            _follow(job, Assignment(job, layout, lease.for_workers).carry_out())
        if job.is_done():
            board.end(job.folder, job.folder.record())


def _on_ray(job: Job, cluster: Cluster, layout: Layout, lease: Lease) -> None:
    from pupiltune.execution.workers import on_workers

    faults = Faults()
    while not (job.is_done() or lease.holder.stopping):
        try:
            _follow(job, on_workers(assignment(job, cluster=cluster, layout=layout, lease=lease)))
        except Exception as error:
            lease.check()
            if not lease.holder.stopping and faults.should_retry(job.folder, fault := Fault.of(error)):
                say(f"The run broke off, and goes on from its checkpoint. {fault.cause}")


def _follow(job: Job, validations: Iterable[Validation]) -> None:
    title = HEADLINES[job.config.data.task].title
    for at in validations:
        say(
            f"Step {at.step} of {job.config.train.steps}: loss {at.loss:.4f}, validation {title} {at.score:.4f}"
        )
