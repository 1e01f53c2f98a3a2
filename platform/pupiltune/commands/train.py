from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from pupiltune.console import console, say
from pupiltune.execution.assignment import Assignment
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.executor import assignment
from pupiltune.execution.faults import Fault, Faults
from pupiltune.execution.layout import Layout
from pupiltune.folders import claimed
from pupiltune.inputs import Datasets, load_study
from pupiltune.lease import Lease
from pupiltune.live import Board
from pupiltune.preflight import check_frames, check_networks, fold_notes
from pupiltune.stopping import stopping_gently
from pupiltune_analysis.scores import read_scores
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.errors import TrainingError
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place, resolved
from pupiltune_spaces.tasks import HEADLINES
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import RunFolder, Validation


@dataclass(frozen=True)
class TrainResult:
    weights: Place
    scores: pa.Table


def train(
    config: str | Place,
    *,
    data: str | Place | None = None,
    out: str | Place,
    overrides: Overrides = (),
    address: str | None = None,
) -> TrainResult:
    """Trains one config, or a study's base config, and scores the validation and test splits.

    One worker on this machine trains in the calling process, without Ray.
    """
    settings, datasets = load_study(config, data, overrides).base, Datasets()
    check_frames([settings], datasets)
    say(*fold_notes(settings))
    job = Job(settings, datasets(settings.data), RunFolder(resolved(out))).with_test_split()
    with Cluster(address) as cluster:
        layout = cluster.layout(settings.train)
        check_networks([settings], datasets, gpu=bool(layout.gpus))
        with claimed(job.folder.record_file) as lease:
            # This run first, so that another in its folder is refused before anything is written.
            for part in [job, *(earlier := job.earlier()).values()]:
                part.folder.reopen_if_retried()
                part.prepare()
            for role, part in [*earlier.items(), (settings.method.name, job)]:
                if not (part.is_done() or job.is_done()):
                    _carry_out(part, role, cluster, layout, lease)
    if (record := job.folder.record()).status != "complete":
        raise TrainingError(f"The run in {out} is {record.status}. {record.error or ''}")
    scores = read_scores(job.folder.scores_file)
    print_scores(scores, per_volume=bool(settings.data.volume), console=console)
    say(f"Weights and scores: {job.folder.path}")
    return TrainResult(job.folder.weights_file, scores)


def _carry_out(job: Job, title: str, cluster: Cluster, layout: Layout, lease: Lease) -> None:
    in_this_process, faults = cluster.is_private and job.config.train.workers == 1, Faults()
    if not in_this_process:
        cluster.start()
        from pupiltune.execution.workers import on_workers
    with Board() as board, stopping_gently(lease):
        board.start(title, {}, job.folder, job.folder.record())
        if in_this_process:
            _follow(job, Assignment(job, layout, lease.for_workers).carry_out())
        while not (job.is_done() or lease.holder.stopping):
            try:
                _follow(job, on_workers(assignment(job, cluster=cluster, layout=layout, lease=lease)))
            except Exception as error:
                lease.check()
                if not lease.holder.stopping and faults.should_retry(job.folder, fault := Fault.of(error)):
                    say(f"The run broke off, and goes on from its checkpoint. {fault.cause}")
        if job.is_done():
            board.end(job.folder, job.folder.record())


def _follow(job: Job, validations: Iterable[Validation]) -> None:
    title = HEADLINES[job.config.data.task].title
    for at in validations:
        say(
            f"Step {at.step} of {job.config.train.steps}: loss {at.loss:.4f}, validation {title} {at.score:.4f}"
        )
