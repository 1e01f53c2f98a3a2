from dataclasses import dataclass

import pyarrow as pa

from pupiltune.console import console, say
from pupiltune.datasets import Datasets
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.single_run import execute_one
from pupiltune.folders import claimed
from pupiltune.inputs import load_study
from pupiltune.preflight import check_frames, check_networks, fold_notes
from pupiltune_spaces.errors import TrainingError
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place, resolved
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import RunFolder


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
    # Late, so that a mistake is told before scipy has loaded.
    from pupiltune_analysis.scores import read_scores
    from pupiltune_analysis.terminal import print_scores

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
                    execute_one(part, role, cluster, layout, lease)
    if (record := job.folder.record()).status != "complete":
        raise TrainingError(f"The run in {out} is {record.status}. {record.error or ''}")
    scores = read_scores(job.folder.scores_file)
    print_scores(scores, per_volume=bool(settings.data.volume), console=console)
    say(f"Weights and scores: {job.folder.path}")
    return TrainResult(job.folder.weights_file, scores)
