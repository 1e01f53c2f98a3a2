"""Mean Teacher as a user's own method that notes, in ~/steps, where and how each step runs.

From step HELD_STEP on it crawls for as long as ~/hold exists, so that a test can break a run in its middle.
"""

import inspect
import json
import os
import socket
import time
from pathlib import Path

import torch

from pupiltune_spaces.files import cache_folder
from pupiltune_spaces.methods import MeanTeacherSettings
from pupiltune_trainables.methods.mean_teacher import MeanTeacher

HELD_STEP = 4
_HOME = Path("/home/lab")  # a private Ray gives its workers another


class Settings(MeanTeacherSettings):
    implementation = "witness:Witness"


def _cached():
    """Fetching a file again would change its inode or its time."""
    stats = {str(file): file.stat() for file in cache_folder().rglob("*") if file.is_file()}
    return {name: [stat.st_ino, stat.st_mtime_ns] for name, stat in stats.items() if stat.st_size}


class Witness(MeanTeacher):
    def loss(self, step):
        together = torch.distributed.is_initialized()
        note = {
            "host": socket.gethostname(),
            "run": f"{self.config.train.seed} {self.config.optimizer.lr} {self.settings.weight}",
            "step": step,
            "rank": torch.distributed.get_rank() if together else 0,
            "cores": sorted(os.sched_getaffinity(0)),
            "threads": torch.get_num_threads(),
            "code": inspect.getfile(MeanTeacher),
            "cached": _cached() if step == 0 else None,
        }
        with (_HOME / "steps").open("a") as steps:
            steps.write(json.dumps(note) + "\n")
        if step >= HELD_STEP and (_HOME / "hold").exists():
            time.sleep(2)
        return super().loss(step)
