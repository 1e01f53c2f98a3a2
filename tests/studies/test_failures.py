"""Which errors are tried again, which fail a run, and which end the study."""

import errno
import re

import pytest

import pupiltune
from faults.victim import environment_for
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.faults import Fault, Faults
from pupiltune_spaces.errors import StorageError
from tiny import TINY, tiny_job

LOST = Fault("process", "It was lost.")


@pytest.fixture
def folder(videos, tmp_path):
    (job := tiny_job(videos, tmp_path)).prepare()
    return job.folder


def test_a_run_is_tried_again_for_as_long_as_it_gets_further(folder):
    faults = Faults()
    for step in range(1, 8):
        folder.record().model_copy(update={"step": step}).write(folder.record_file)
        assert faults.should_retry(folder, LOST)
    assert [faults.should_retry(folder, LOST) for _ in range(2)] == [True, False]
    assert (folder.record().status, folder.record().error) == ("failed", "It was lost.")


def test_a_full_disk_ends_the_study_and_fails_no_run(folder):
    faults, full = Faults(), Fault.of(OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(pupiltune.TrainingError, match=r"No space left.*\n.*same command"):
        for _ in range(3):
            faults.should_retry(folder, full)
    assert folder.record().status == "interrupted"


@pytest.mark.slow
def test_a_run_that_always_kills_its_process_is_recorded_and_the_study_goes_on(
    videos, tmp_path, monkeypatch, capsys
):
    """As the kernel ends a process that has used up the memory."""
    monkeypatch.setenv("PYTHONPATH", environment_for(tmp_path)["PYTHONPATH"])
    (study := tmp_path / "study.yaml").write_text(
        "method: {name: 'journaled:Settings'}\nstudy: {seeds: 1}\nablation: {factors: {method.dies_at: [null, 0]}}"
    )
    with Cluster(None) as cluster:
        cluster.start()
        trials = pupiltune.ablate(study, data=videos, out=tmp_path / "out", overrides=TINY).trials
    assert trials["status"].to_pylist() == ["complete", "failed"]
    assert "memory" in trials["error"][1].as_py()
    assert capsys.readouterr().out.count("broke off") == 2
    pupiltune.status(tmp_path / "out")
    assert "1 failed: Its process was lost" in capsys.readouterr().out
    with pytest.raises(pupiltune.InputError, match=re.escape("train.steps was 8, and is now 9")):
        pupiltune.ablate(study, data=videos, out=tmp_path / "out", overrides=TINY | {"train.steps": 9})


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "run"),
        (FileNotFoundError(errno.ENOENT, "No such file", "my-prior.npy"), "run"),
        (StorageError("s3://eyes does not answer"), "storage"),
    ],
)
def test_only_the_studys_own_storage_stops_it(error, kind):
    assert Fault.of(error).kind == kind


def test_a_worker_that_cannot_start_names_what_it_lacks():
    report = "The actor died because of an error raised in its creation task\nModuleNotFoundError: No module named 'mine'\n"
    assert Fault.lost(report).cause == "ModuleNotFoundError: No module named 'mine'"
