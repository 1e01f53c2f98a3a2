"""One cluster's life, in order: `ray up` from cluster-local.yaml, studies on S3, a lost machine, `ray down`."""

import shutil
from collections import Counter

import pyarrow.parquet as pq
import pytest

from cluster.hosts import HOME, USER, Network, until
from cluster.lab import BUCKET, NAMES, Lab
from cluster.witnessed import arguments, is_held, take_notes
from tiny import TINY, cli

PRETRAINED = {"model.encoder": "resnet18", "model.pretrained": True}


@pytest.fixture(scope="module")
def lab(tmp_path_factory, videos):
    with Network(tmp_path_factory.mktemp("lab"), NAMES) as network:
        lab = Lab(network)
        lab.laptop.receive(videos, "frames")
        lab.on_s3("fs.copy_files('frames', f'{bucket}/frames', destination_filesystem=s3)")
        lab.ray("up", "--yes")
        until(lab.is_whole, "the worker has joined", every=5)
        yield lab


def on_s3(verb, preset, out, values):
    places = "--data", f"s3://{BUCKET}/frames", "--out", f"s3://{BUCKET}/{out}"
    return arguments(verb, preset, *places, values=values)


def test_the_hosts_get_the_code_and_nothing_else_of_the_checkout(lab):
    for node in lab.nodes:
        arrived = {path.name for path in (node.home / ".pupiltune/source").iterdir()}
        assert "platform" in arrived and not arrived & {".venv", "runs", "frames", "tests"}


def test_the_dashboard_and_the_bucket_need_their_credentials(lab):
    def status(host, url, header=""):
        return host.run(
            f"curl --silent --output /dev/null --write-out '%{{http_code}}' {header} {url} || true"
        )

    jobs = "http://127.0.0.1:8265/api/jobs/"
    token = (lab.laptop.home / ".ray/auth_token").read_text().strip()
    assert status(lab.head, jobs) == "401"
    assert status(lab.head, jobs, f"--header 'Authorization: Bearer {token}'") == "200"
    assert status(lab.laptop, f"http://{lab.head.address}:8265/") == "000"
    assert status(lab.laptop, f"$AWS_ENDPOINT_URL/{BUCKET}/") == "403"


def test_a_search_spans_both_hosts_which_fetch_data_and_weights_once(lab, videos, monkeypatch, tmp_path):
    # The hosts have no internet, so the weights are fetched outside and put in the head's cache alone.
    monkeypatch.setenv("PUPILTUNE_CACHE", str(tmp_path))
    fetched = cli("fetch", "supervised", "--data", videos, values=TINY | PRETRAINED)
    assert fetched.returncode == 0, fetched.stderr
    shutil.rmtree(tmp_path / "packs")
    lab.head.receive(tmp_path, ".cache/pupiltune")

    small = {"search.trials": 2, "search.top": 1, "search.baseline": None, "study.seeds": 1}
    lab.submit("search", on_s3("search", "mean-teacher", "search", PRETRAINED | small | {"train.workers": 2}))
    until(lambda: lab.has_ended("search"), "the search ends")

    out = lab.download("search")
    trials = pq.read_table(out / "trials.parquet").to_pylist()
    assert [trial["stage"] for trial in trials] == ["search", "search", "confirm"]
    assert {trial["status"] for trial in trials} <= {"complete", "pruned"}
    assert "test" in pq.read_table(out / "scores.parquet")["split"].to_pylist()
    assert all((out / name).stat().st_size for name in ("best.yaml", "weights.safetensors", "report.html"))
    assert "http://127.0.0.1:8265" in lab.log("search")

    head, worker = map(take_notes, lab.nodes)
    assert len(head) == sum(trial["steps"] for trial in trials)
    for here, there in zip(head, worker, strict=True):
        assert (here["run"], here["step"]) == (there["run"], there["step"])
        assert {here["rank"], there["rank"]} == {0, 1}
    for notes in head, worker:
        assert all(note["code"].startswith(f"{HOME}/.pupiltune/venv/") for note in notes)
        first, *later = [note["cached"] for note in notes if note["step"] == 0]
        assert later == [first, first]
        assert any("/packs/" in file for file in first) and any("resnet18" in file for file in first)


def test_an_ablation_that_loses_a_machine_ends_as_an_unbroken_one(lab):
    values = {"train.steps": 60, "train.checkpoint_seconds": 0, "study.seeds": 1, "ablation.reference": None}
    values |= {"ablation.factors": {"method.lambda": [0.1, 1]}}
    for node in lab.nodes:
        take_notes(node)
        node.run("touch hold")
    lab.submit("broken", on_s3("ablate", "ablation", "broken", values))
    until(lambda: lab.has_ended("broken") or is_held(lab.worker), "the worker is in the middle of a run")
    lab.worker.run(f"pkill -KILL --uid {USER}", root=True)
    for node in lab.nodes:
        node.run("rm hold")
    until(lambda: lab.has_ended("broken"), "the ablation ends")
    notes = take_notes(lab.head) + take_notes(lab.worker)
    assert list(Counter(note["run"] for note in notes if note["step"] == 0).values()) == [1, 1]

    until(lambda: "raylet" in " ".join(lab.worker.processes()), "Ray has restarted the worker")
    lab.run_as_ray_job(on_s3("ablate", "ablation", "unbroken", values))
    broken, unbroken = map(lab.download, ["broken", "unbroken"])
    assert pq.read_table(broken / "trials.parquet")["status"].to_pylist() == ["complete", "complete"]
    assert pq.read_table(broken / "scores.parquet") == pq.read_table(unbroken / "scores.parquet")


def test_nothing_is_left_after_ray_down(lab):
    assert all(node.processes() for node in lab.nodes)
    lab.ray("exec", "tmux kill-server || true")
    lab.ray("down", "--yes")
    until(lambda: not any(node.processes() for node in lab.nodes), "every process has ended", seconds=300)
