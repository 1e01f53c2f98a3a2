import pyarrow as pa
import pytest

from analysis.studies import Study
from pupiltune.importance import importances

KEYS = ["optim.lr", "optim.name", "optim.momentum", "train.batch_size", "method.weight", "method.noise"]


def trials_of(count):
    study = Study()
    study.search("mean-teacher", count)
    return study.trials


def test_the_one_setting_that_matters_comes_first():
    shares = importances(pa.Table.from_pylist(trials_of(60)), [*KEYS, "never.searched"], "val_dice")
    assert set(shares) == set(KEYS)
    assert next(iter(shares)) == "optim.lr"
    assert shares["optim.lr"] > 0.5
    assert sum(shares.values()) == pytest.approx(1)


def test_a_short_runs_dice_is_never_held_against_a_full_runs():
    trials = trials_of(40)
    flattered = [t | {"val_dice": t["val_dice"] + 1} if t["status"] == "pruned" else t for t in trials]
    assert importances(pa.Table.from_pylist(flattered), KEYS, "val_dice") == importances(
        pa.Table.from_pylist(trials), KEYS, "val_dice"
    )


def test_too_few_or_equal_trials_say_nothing():
    trials = trials_of(8)
    assert importances(pa.Table.from_pylist(trials), KEYS, "val_dice")
    for change in ({"status": "interrupted"}, {"status": "complete", "val_dice": 0.5}, {"status": "failed"}):
        assert importances(pa.Table.from_pylist([trial | change for trial in trials]), KEYS, "val_dice") == {}
    assert importances(pa.Table.from_pylist(trials[:5]), KEYS, "val_dice") == {}
