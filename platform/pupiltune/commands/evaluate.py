from typing import Any

import pyarrow as pa

from pupiltune.console import console, say
from pupiltune.datasets import Datasets
from pupiltune.execution.layout import local_layout
from pupiltune.folders import check_score_file
from pupiltune.inputs import FITTING_KEYS, READING_KEYS, load_data_settings, moved_to
from pupiltune.study_folder import trained_run
from pupiltune.using import SCORING_KEYS, config_for_use, content_hashes
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides
from pupiltune_spaces.places import Place, locate, resolved
from pupiltune_trainables.job import HeldOut, Job


def evaluate(
    run: str | Place,
    *,
    data: str | Place | None = None,
    out: str | Place | None = None,
    overrides: Overrides = (),
) -> pa.Table:
    """Scores a run, or a search's winner, on a folder's test split, or on all of it if it has no splits.

    Without `data`, or with the data that it was trained on, that is the run's own test split.
    """
    check_score_file(out)
    folder, values = trained_run(run), parse_overrides(overrides)
    own = {key: values[key] for key in values if key.split(".")[0] != "data"}
    config = config_for_use(folder, own, ("data", "train", *SCORING_KEYS))
    settings = load_data_settings(_data_keys(config.data, data), values)
    if fixed := [key for key in sorted(FITTING_KEYS) if getattr(settings, key) != getattr(config.data, key)]:
        raise InputError(f"data.{fixed[0]} was settled when the model was trained. Leave it out.")
    frames = _test_frames(Job(config, Datasets()(settings), folder))
    hardware = local_layout(config.train).claim(config.train)
    from pupiltune_analysis.scores import write_scores
    from pupiltune_analysis.table_sheets import LIVE_MS
    from pupiltune_analysis.terminal import print_scores
    from pupiltune_trainables.inference.latency import measure_latency
    from pupiltune_trainables.scoring import Scorer

    scorer = Scorer.of_run(folder, config, hardware)
    scores = scorer.scores("test", frames)
    print_scores(scores, per_volume=bool(settings.volume), console=console)
    if out:
        write_scores(scores, locate(out))
    median, p99 = measure_latency(scorer, frames, seconds=3)
    say(
        f"\nLatency per frame: median {median:.1f} ms, 99th percentile {p99:.1f} ms, which is "
        f"{'within' if p99 <= LIVE_MS else 'over'} the {LIVE_MS} ms of live video. In torch, on {hardware}."
    )
    return scores


def _data_keys(trained_on: DataSettings, data: str | Place | None) -> dict[str, Any]:
    """Another folder is read by its own dataset.yaml, and where that is silent as the run's data was."""
    if data is None or resolved(data) == trained_on.path:
        return trained_on.model_dump(mode="json")
    keys = trained_on.model_dump(
        mode="json", include={"path", "resplit", "split_seed", *READING_KEYS, *FITTING_KEYS}
    )
    moved = moved_to(keys | {"path": str(trained_on.path)}, data)
    if inherited := [
        key for key in sorted(READING_KEYS) if keys[key] is not None and keys[key] == moved[key]
    ]:
        say(f"As in training, unless given here: data.{', data.'.join(inherited)}.")
    return moved | {"scored_only": True}


def _test_frames(job: Job) -> HeldOut:
    record = job.folder.record()
    if job.dataset.digest == record.identity["data"]["content"]:
        frames = HeldOut(job.dataset, job.selection().test)
    else:
        # The training data with a few files added is still, for the most part, the training data.
        given = HeldOut.of(job.dataset, record.classes, "The data")
        frames = given.without_videos_of(content_hashes(job.folder))
        if left_out := len(given.rows) - len(frames.rows):
            say(f"Left out: {left_out} frames of videos that the run was trained or validated on.")
    if not len(frames.rows):
        raise InputError(
            "The data has no labelled test frames that this run has not seen. Name other --data."
        )
    return frames
