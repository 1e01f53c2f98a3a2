"""slurm/study.sbatch on a real Slurm."""

import pyarrow.parquet as pq
import pytest
from safetensors.torch import load_file

from cluster.hosts import HOME, Network, until
from cluster.slurm import NAMES, Slurm
from cluster.witnessed import SOURCE, arguments, is_held, take_notes
from tiny import same_weights

STEPS = 60
# No checkpoint comes due by itself, and the threads are left to pupiltune.
RUN = {"train.steps": STEPS, "train.checkpoint_seconds": 3600, "train.threads": None}


@pytest.fixture(scope="module")
def slurm(tmp_path_factory, videos):
    with Network(tmp_path_factory.mktemp("slurm"), NAMES) as network:
        slurm = Slurm(network)
        slurm.login.receive(videos, "frames")
        slurm.login.write("witness.py", SOURCE)
        yield slurm


def training(out, values):
    return arguments("train", "mean-teacher", "--data", "frames", "--out", out, values=RUN | values)


def ablation(out):
    """Two runs, which one CPU must take in turn."""
    values = {"study.seeds": 1, "ablation.reference": None, "ablation.factors": {"method.lambda": [0.1, 1]}}
    return arguments("ablate", "ablation", "--data", "frames", "--out", out, values=RUN | values)


def held_job(slurm, options, words):
    take_notes(slurm.login)
    slurm.login.run("touch hold")
    job = slurm.submit(options, words)

    def is_running():
        assert slurm.job(job)["JobState"] in ("PENDING", "RUNNING"), slurm.log(job)
        return is_held(slurm.login)

    until(is_running, "the run is under way")
    return job


def run_out_of_time(slurm, job):
    """Brings the limit so near that Slurm itself sends its warning. Returns the steps taken until then."""
    minutes = int(slurm.job(job)["RunTime"].split(":")[1])
    slurm.login.run(f"scontrol update JobId={job} TimeLimit={minutes + 2}")
    until(lambda: slurm.job(job)["Restarts"] == "1", "the job is requeued")
    slurm.login.run(f"SLURM_CONF={HOME}/slurm.conf scontrol update JobId={job} TimeLimit=60", root=True)
    slurm.login.run("rm hold")
    return take_notes(slurm.login)


def assert_nothing_is_left(slurm):
    until(lambda: not any(node.processes() for node in slurm.nodes), "the job's processes have ended")


def test_a_job_that_runs_out_of_time_comes_back_and_ends_as_an_unbroken_one(slurm):
    job = held_job(slurm, "--cpus-per-task=1", ablation("broken"))
    before = run_out_of_time(slurm, job)
    assert slurm.end_of(job)["JobState"] == "COMPLETED", slurm.log(job)
    notes = before + take_notes(slurm.login)
    assert 0 < len(before) < STEPS
    assert [note["step"] for note in notes] == 2 * list(range(STEPS))
    assert {(len(note["cores"]), note["threads"]) for note in notes} == {(1, 1)}
    assert {file.partition("/pupiltune-cache/")[0] for file in notes[0]["cached"]} == {"/home/lab/scratch"}

    unbroken = slurm.submit("--cpus-per-task=1", ablation("unbroken"))
    assert slurm.end_of(unbroken)["JobState"] == "COMPLETED", slurm.log(unbroken)
    scores = [pq.read_table(slurm.home / out / "scores.parquet") for out in ("broken", "unbroken")]
    assert scores[0] == scores[1]
    runs = list((slurm.home / "broken/runs").glob("*/weights.safetensors"))
    assert len(runs) == 2
    for file in runs:
        twin = slurm.home / "unbroken" / file.relative_to(slurm.home / "broken")
        assert same_weights(load_file(file), load_file(twin))
    assert_nothing_is_left(slurm)


def test_a_cancelled_job_stays_cancelled_and_a_new_one_goes_on_from_its_last_step(slurm):
    job = held_job(slurm, "--cpus-per-task=1", ablation("cancelled"))
    slurm.login.run(f"scancel {job}")
    ended = slurm.end_of(job)
    assert (ended["JobState"], ended["Restarts"]) == ("CANCELLED", "0")
    assert_nothing_is_left(slurm)
    slurm.login.run("rm hold")
    again = slurm.submit("--cpus-per-task=1", ablation("cancelled"))
    assert slurm.end_of(again)["JobState"] == "COMPLETED", slurm.log(again)
    assert [note["step"] for note in take_notes(slurm.login)] == 2 * list(range(STEPS))


def test_a_mistake_ends_the_job_with_its_status(slurm):
    job = slurm.submit("--cpus-per-task=1", training("mistaken", {"train.workers": 2}))
    ended = slurm.end_of(job)
    assert (ended["JobState"], ended["ExitCode"], ended["Restarts"]) == ("FAILED", "2:0", "0")
    assert "has 1 CPU" in slurm.log(job)


def test_a_run_on_two_nodes_outlasts_its_time_limit(slurm):
    job = held_job(slurm, "--nodes=2 --cpus-per-task=1", training("wide", {"train.workers": 2}))
    before = run_out_of_time(slurm, job)
    assert slurm.end_of(job)["JobState"] == "COMPLETED", slurm.log(job)
    notes = before + take_notes(slurm.login)
    for name in NAMES:
        assert [note["step"] for note in notes if note["host"] == name] == list(range(STEPS))
    assert_nothing_is_left(slurm)
