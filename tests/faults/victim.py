"""An ablation, run as a user runs it, and an independent account of what it did."""

import contextlib
import json
import math
import os
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch
import yaml

import pupiltune
from journaled import name_of
from pupiltune_analysis.scores import read_scores
from pupiltune_trainables.run_folder import RunFolder
from tiny import TINY, command

STEPS, SEEDS = 16, 2
Step = namedtuple("Step", "run step rank pid")


def until(condition, what, seconds=300, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited in vain until {what}"
        time.sleep(pause)
    return found


def environment_for(folder):
    """Marks every process of the study, and gives it two CPUs on any machine."""
    tests = str(Path(__file__).parents[1])
    path = os.pathsep.join(filter(None, [tests, os.environ.get("PYTHONPATH")]))
    return {"JOURNAL": str(folder), "PYTHONPATH": path, "SPT_NOENV": "1", "SLURM_CPUS_ON_NODE": "2"}


class Victim:
    def __init__(self, data, folder, runs, *, workers=1, nodes=None):
        self.folder, self.out, self.nodes, self.workers = folder, folder / "disk/out", nodes, workers
        self.data, self.runs = data, SEEDS * math.ceil(runs / SEEDS)
        self.levels = [round(0.1 * level, 1) for level in range(1, 1 + self.runs // SEEDS)]
        study = {
            "method": {"name": "journaled:Settings"},
            "ablation": {"factors": {"method.lambda": self.levels}},
        }
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        self.values = TINY | {
            "train.steps": STEPS,
            "train.workers": workers,
            "train.checkpoint_seconds": 0.3,
            "study.seeds": SEEDS,
        }
        for name in ("steps", "slow"):
            (folder / name).touch()
        self.floors, self.weights = [], {}

    def start(self, out=None):
        words = ["ablate", self.folder / "study.yaml", "--data", self.data, "--out", out or self.out]
        with (self.folder / "log").open("w") as log:
            self.driver = psutil.Popen(
                command(
                    *words, *(["--address", self.nodes.address] if self.nodes else []), values=self.values
                ),
                stdout=log,
                stderr=subprocess.STDOUT,
                env=os.environ | environment_for(self.folder) | {"PUPILTUNE_TEST_DRIVER": "1"},
                start_new_session=True,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def steps(self):
        lines = (line.split() for line in (self.folder / "steps").read_text().split("\n")[:-1])
        return [Step(run, *map(int, numbers)) for run, *numbers in lines]

    def advance(self, count):
        wanted = len(self.steps()) + count * self.workers

        def there():
            assert self.driver.poll() is None, self.log
            return len(self.steps()) >= wanted

        until(there, f"{count} more steps are done")

    @contextlib.contextmanager
    def held(self):
        """No run gets further in the block, so the study lasts until every fault has struck."""
        (self.folder / "hold").touch()
        yield
        (self.folder / "hold").unlink()

    def run_folders(self):
        folders = (RunFolder(file.parent) for file in self.out.glob("runs/*/frames.parquet"))
        return {name_of(folder.config()): folder for folder in folders}

    def note_what_is_safe(self, *, every_step_of=(), lost=()):
        """From now on, no run may go back before its checkpoint, and no finished one may be touched.

        The processes in `every_step_of` must have saved all that they did.
        """
        floors = {step.run: step.step + 1 for step in self.steps() if step.pid in every_step_of}
        for name, folder in self.run_folders().items():
            with contextlib.suppress(FileNotFoundError):
                if json.loads(folder.record_file.read_bytes())["status"] == "complete":
                    floors[name] = STEPS
                    self.weights.setdefault(folder.weights_file, folder.weights_file.stat().st_mtime_ns)
                elif name not in floors and name not in lost:
                    floors[name] = torch.load(folder.checkpoint_file, weights_only=True)["progress"]["step"]
        if lost:
            self.floors = [(at, {n: f for n, f in old.items() if n not in lost}) for at, old in self.floors]
        self.floors.append((len(self.steps()), floors))

    def processes(self):
        """On a cluster, only the driver and the processes of its runs."""
        return [
            process
            for process in psutil.process_iter(["environ", "cmdline"])
            if (environment := process.info["environ"] or {}).get("JOURNAL") == str(self.folder)
            and process.pid != os.getpid()
            and (
                "PUPILTUNE_TEST_DRIVER" in environment or "Tr" in "".join(process.info["cmdline"] or [])[:12]
            )
        ]

    def ended(self):
        """Returns the driver's exit status, once nothing of it is left."""
        status = self.driver.wait(1200)
        until(lambda: not self.processes(), f"{self.processes()} have gone", seconds=45, pause=0.3)
        return status

    def finish(self):
        (self.folder / "slow").unlink()
        assert self.ended() == 0, self.log
        assert "Traceback" not in self.log

    def check(self):
        trials = pq.read_table(self.out / "trials.parquet").to_pylist()
        assert sorted((trial["seed"], trial["method.lambda"], trial["status"]) for trial in trials) == [
            (seed, level, "complete") for seed in range(SEEDS) for level in self.levels
        ]
        steps = self.steps()
        for at, floors in self.floors:
            repeated = [step for step in steps[at:] if step.step < floors.get(step.run, 0)]
            assert not repeated, f"After {at} steps, {floors} were safe, but not {repeated}"
        assert {file: file.stat().st_mtime_ns for file in self.weights} == self.weights
        assert [*self.out.rglob("*.part.*"), *self.out.rglob("checkpoint.pt"), *self.out.glob(".lease")] == []

    def check_against_plain_training(self):
        """Each run again, in this process and with no Ray."""
        scores = pq.read_table(self.out / "scores.parquet")
        for folder in self.run_folders().values():
            plain = pupiltune.train(folder.config_file, out=self.folder / "plain" / folder.path.name).scores
            assert scores.filter(pc.field("run") == folder.path.name).drop_columns("run").equals(plain)

    def check_against_an_unbroken_study(self):
        self.start(unbroken := self.folder / "unbroken")
        assert self.ended() == 0, self.log
        assert read_scores(self.out / "scores.parquet").equals(read_scores(unbroken / "scores.parquet"))
        tables = {
            file.name: file.read_text()
            for file in unbroken.glob("tables/*.csv")
            if "latency" not in file.name
        }
        assert tables
        assert {name: (self.out / "tables" / name).read_text() for name in tables} == tables

    def kill_all(self):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
