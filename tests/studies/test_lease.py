"""One driver at a time in a folder, and no folder locked by a dead one."""

import json
import shutil
import subprocess
import sys
import threading
import time

import pytest

import pupiltune
from faults.victim import until
from pupiltune import lease
from pupiltune.lease import Lease, holder_of


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(lease, "RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(lease, "_WATCH_SECONDS", 0.01)
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 600)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)


def leave_lease(folder, **changes):
    """As a driver on another machine would, whose clock is far ahead."""
    holder = lease.Holder.this_process(folder).model_dump() | {"host": "node7", "machine": "another"}
    (folder / ".other").write_text(json.dumps(holder | {"renewed": time.time() + 1e6} | changes))
    (folder / ".other").replace(folder / ".lease")


def test_a_killed_drivers_lease_is_taken_without_a_wait(tmp_path, capsys):
    script = "import os, pathlib, sys, pupiltune.lease as l; l.Lease(pathlib.Path(sys.argv[1])); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    dead = holder_of(tmp_path)
    with Lease(tmp_path):
        assert holder_of(tmp_path).token != dead.token
    assert list(tmp_path.iterdir()) == []
    assert "Checking" not in capsys.readouterr().out


def test_a_requeued_job_passes_its_own_lease(tmp_path, monkeypatch, capsys):
    leave_lease(tmp_path, slurm_job="41", slurm_restarts=0)
    monkeypatch.setenv("SLURM_JOB_ID", "41")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    with Lease(tmp_path):
        assert holder_of(tmp_path).host != "node7"
    assert "Checking" not in capsys.readouterr().out


def test_a_driver_on_another_machine_is_respected_while_it_renews(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "41")  # a second task of the same job is still a second driver
    leave_lease(tmp_path, slurm_job="41")
    ended = threading.Event()

    def renew():
        while not ended.wait(0.02):
            leave_lease(tmp_path, slurm_job="41")

    (thread := threading.Thread(target=renew)).start()
    try:
        with pytest.raises(pupiltune.InputError, match=r"Another pupiltune \(process \d+ on node7\)"):
            Lease(tmp_path)
    finally:
        ended.set()
        thread.join()
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 0.1)
    with Lease(tmp_path):
        assert holder_of(tmp_path).host != "node7"


def test_a_copy_of_a_folder_in_use_is_free(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "SILENCE_SECONDS", 0.1)
    with Lease(tmp_path / "first") as first:
        (tmp_path / "copy").mkdir()
        shutil.copy(tmp_path / "first/.lease", tmp_path / "copy")
        with Lease(tmp_path / "copy"):
            assert holder_of(tmp_path / "copy").token != first.holder.token


def test_a_driver_and_its_workers_stop_once_another_has_taken_over(tmp_path):
    def raises(call, kind):
        try:
            call()
        except kind:
            return True

    with Lease(tmp_path) as first, first.for_workers.watching() as should_stop:
        assert not should_stop()
        first.ask_workers_to_stop()
        until(should_stop, "the worker hears")
        until(
            lambda: leave_lease(tmp_path) or raises(first.check, pupiltune.TrainingError),
            "the driver sees it",
        )
        until(lambda: raises(should_stop, OSError), "the worker sees it")
    assert holder_of(tmp_path).host == "node7"


def test_a_node_that_does_not_see_the_folder_says_so(tmp_path):
    with pytest.raises(OSError, match="does not see --out"), lease.Pass(tmp_path / "unshared", "").watching():
        pass
