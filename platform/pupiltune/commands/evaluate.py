from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pupiltune.console import console, say
from pupiltune.execution.cluster import Cluster
from pupiltune.inputs import Datasets, load_data_settings
from pupiltune.study_folder import trained_run
from pupiltune_analysis.scores import write_scores
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides
from pupiltune_trainables.data.dataset import with_dataset_yaml
from pupiltune_trainables.job import HeldOut, Job
from pupiltune_trainables.run_folder import RunFolder

_FITTING = {"size", "fit", "resize"}
_NAMING = {"classes", "ignore", "group", "volume", "resplit", "split_seed"}


def evaluate(
    run: str | Path,
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Overrides = (),
) -> pa.Table:
    """Scores a run, or a search's winner, on a folder's test split, or on all of it if it has no splits.

    Without `data`, or with the data that it was trained on, that is the run's own test split.
    """
    folder, values = trained_run(run), parse_overrides(overrides)
    if fixed := [key for key in values if not key.startswith(("data.", "train."))]:
        raise InputError(f"{fixed[0]} was settled when the model was trained. Give only data and train keys.")
    config = folder.config().changed(
        {key: values[key] for key in values if key.startswith("train.")} | {"train.workers": 1}
    )
    settings = load_data_settings(_data_keys(config.data, data), values)
    frames = _test_frames(Job(config, Datasets()(settings), folder))
    hardware = Cluster(None).layout(config.train).claim(config.train)
    from pupiltune_trainables.scoring import Scorer
    from pupiltune_trainables.weights import trained_network

    scores = Scorer(trained_network(folder, hardware), folder.record().classes, config, hardware).scores(
        "test", frames
    )
    print_scores(scores, per_volume=bool(settings.volume), console=console)
    if out:
        write_scores(scores, Path(out))
    return scores


def _data_keys(trained_on: DataSettings, data: str | Path | None) -> dict[str, Any]:
    """Another folder is read by its own dataset.yaml, and otherwise by the names that the run used."""
    if data is None or Path(data).resolve() == trained_on.path:
        return trained_on.model_dump(mode="json")
    own = with_dataset_yaml({"path": str(Path(data).resolve())})
    return trained_on.model_dump(mode="json", include=_NAMING) | own | trained_on.model_dump(include=_FITTING)


def _test_frames(job: Job) -> HeldOut:
    record = job.folder.record()
    if job.dataset.digest == record.identity["data"]["content"]:
        frames = HeldOut(job.dataset, job.selection().test)
    else:
        frames = _without_seen(HeldOut.of(job.dataset, record.classes, "The data"), job.folder)
    if not len(frames.rows):
        raise InputError(
            "The data has no labelled test frames that this run has not seen. Name other --data."
        )
    return frames


def _without_seen(frames: HeldOut, folder: RunFolder) -> HeldOut:
    """The training data with a few files added is still, for the most part, the training data."""
    dataset = frames.dataset
    seen = pq.read_table(folder.frames_file).filter(pc.field("role") != "test")
    repeats = pc.is_in(pa.array(dataset.layout["content"][frames.rows]), seen["content"].combine_chunks())
    groups = dataset.frames["group"].take(frames.rows)
    kept = pc.invert(pc.is_in(groups, groups.filter(repeats).combine_chunks())).to_numpy()
    if not kept.all():
        say(f"Left out: {(~kept).sum()} frames of videos that the run was trained or validated on.")
    return HeldOut(dataset, frames.rows[kept])
