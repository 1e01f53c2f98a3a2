"""Mean Teacher that, where JOURNAL names a folder, notes each step there and can be slowed or held."""

import os
import time
from pathlib import Path

import torch

from pupiltune_spaces.methods import MeanTeacherSettings
from pupiltune_trainables import ranks
from pupiltune_trainables.methods.mean_teacher import MeanTeacher


class Settings(MeanTeacherSettings):
    implementation = "journaled:Journaled"

    dies_at: int | None = None


def name_of(config):
    return f"{config.train.seed}/{config.method.weight}"


class Journaled(MeanTeacher):
    def step(self, step):
        if step == self.config.method.dies_at:
            os.kill(os.getpid(), 9)
        if folder := os.environ.get("JOURNAL"):
            while Path(folder, "hold").exists():
                time.sleep(0.1)
            time.sleep(0.1 * Path(folder, "slow").exists())
        loss = super().step(step)
        if folder:
            with Path(folder, "steps").open("a") as journal:
                journal.write(f"{name_of(self.config)} {step} {ranks.rank()} {os.getpid()}\n")
        return loss

    def parts(self):
        """The ballast makes a checkpoint take long enough to be hit."""
        ballast = torch.nn.Module()
        ballast.register_buffer("weight", torch.zeros(2**21))
        return super().parts() | {"ballast": ballast}
