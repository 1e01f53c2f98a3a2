"""A study ends the same, whatever broke on the way."""

import shutil
import time
from pathlib import Path

import joblib
import psutil
import pyarrow.parquet as pq
import pytest

import pupiltune
from pupiltune.execution.cluster import Cluster
from tiny import TINY, command

pytestmark = pytest.mark.slow
# All the cores for one run, so that trials go one after another and always meet the same rivals.
ONE_BY_ONE = TINY | {"train.threads": joblib.cpu_count(), "train.checkpoint_seconds": 0}


def outcome(out):
    return pq.read_table(out / "trials.parquet").drop_columns(
        ["seconds", "latency_median_ms", "latency_p99_ms"]
    ), pq.read_table(out / "scores.parquet")


def test_a_killed_search_resumes_to_the_results_of_an_unbroken_one(videos, tmp_path, monkeypatch):
    values = ONE_BY_ONE | {"train.steps": 12, "search.trials": 6, "search.top": 1, "study.seeds": 1}
    search = psutil.Popen(
        command("search", "supervised", "--data", videos, "--out", tmp_path / "broken", values=values)
    )
    while len(list(tmp_path.glob("broken/runs/*"))) < 4 or not list(
        tmp_path.glob("broken/runs/*/checkpoint.pt")
    ):
        assert search.poll() is None
        time.sleep(0.01)
    children = search.children(recursive=True)
    search.kill()
    _, alive = psutil.wait_procs([search, *children], timeout=30)
    assert [process.name() for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert not (tmp_path / "broken/best.yaml").exists()
    # As on another machine: the study, the data and the cache all lie elsewhere.
    (tmp_path / "broken").rename(tmp_path / "moved")
    data = shutil.copytree(videos, tmp_path / "data")
    monkeypatch.setenv("PUPILTUNE_CACHE", str(tmp_path / "cache"))
    with Cluster(None) as cluster:
        cluster.start()
        for name in ("moved", "unbroken"):
            pupiltune.search("supervised", data=data, out=tmp_path / name, overrides=values)
    assert outcome(tmp_path / "moved") == outcome(tmp_path / "unbroken")
    trials = outcome(tmp_path / "moved")[0].to_pylist()
    complete = [trial for trial in trials if (trial["stage"], trial["status"]) == ("search", "complete")]
    kept = [max(complete, key=lambda trial: trial["val_dice"]), trials[-1]]
    assert len(complete) > 1
    assert {file.parent.name for file in tmp_path.glob("moved/runs/*/weights.*")} == {t["run"] for t in kept}


def test_a_users_method_that_ran_out_of_memory_is_recorded_and_resumes_next_time(
    videos, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    (shortage := tmp_path / "shortage").touch()
    values = TINY | {
        "method": {"name": "own_method:ScaledSettings", "scale": 2, "short_of_memory": str(shortage)}
    }
    values |= {"study.seeds": 1, "ablation.factors": {"method.scale": [2]}, "train.checkpoint_seconds": 0}
    with Cluster(None) as cluster:
        cluster.start()
        first = pupiltune.ablate("ablation", data=videos, out=tmp_path / "out", overrides=values).trials
        assert first.select(["status", "error"]).to_pylist() == [
            {"status": "failed", "error": "OutOfMemoryError: no room"},
            {"status": "complete", "error": None},
        ]
        assert len(list(tmp_path.glob("out/runs/*/checkpoint.pt"))) == 1
        shortage.unlink()
        second = pupiltune.ablate("ablation", data=videos, out=tmp_path / "out", overrides=values).trials
    assert second["status"].to_pylist() == ["complete", "complete"]
