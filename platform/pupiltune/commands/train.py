from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pupiltune.console import console, say
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.layout import Layout
from pupiltune.folders import claimed
from pupiltune.inputs import Datasets, load_study
from pupiltune.live import Board
from pupiltune.preflight import check_frames, check_networks, fold_notes
from pupiltune_analysis.scores import read_scores
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.errors import TrainingError
from pupiltune_spaces.loading import Overrides
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import RunFolder


@dataclass(frozen=True)
class TrainResult:
    weights: Path
    scores: pa.Table


def train(
    config: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path,
    overrides: Overrides = (),
    address: str | None = None,
) -> TrainResult:
    """Trains one config, or a study's base config, and scores the validation and test splits.

    One worker on this machine trains in the calling process, without Ray.
    """
    settings, datasets = load_study(config, data, overrides).base, Datasets()
    check_frames([settings], datasets)
    say(*fold_notes(settings))
    job = Job(settings, datasets(settings.data), RunFolder(Path(out).resolve())).with_test_split()
    with Cluster(address) as cluster:
        layout = cluster.layout(settings.train)
        check_networks([settings], datasets, gpu=bool(layout.gpus))
        with claimed(job.folder.record_file):
            job.prepare()
            if not job.is_done():
                _carry_out(job, cluster, layout)
    if (record := job.folder.record()).status != "complete":
        raise TrainingError(f"The run in {out} is {record.status}. {record.error or ''}")
    scores = read_scores(job.folder.scores_file)
    print_scores(scores, per_volume=bool(settings.data.volume), console=console)
    say(f"Weights and scores: {job.folder.path}")
    return TrainResult(job.folder.weights_file, scores)


def _carry_out(job: Job, cluster: Cluster, layout: Layout) -> None:
    if cluster.is_private and job.config.train.workers == 1:
        from pupiltune_trainables.run import carry_out

        validations = carry_out(job, layout.claim(job.config.train))
    else:
        cluster.start()
        from pupiltune.execution.workers import on_workers

        validations = on_workers(job, layout, cluster.is_private)
    with Board() as board:
        board.start(job.config.method.name, {}, job.folder)
        for at in validations:
            say(
                f"Step {at.step} of {job.config.train.steps}: loss {at.loss:.4f}, validation Dice {at.val_dice:.4f}"
            )
        board.end(job.folder)
