"""A method from outside the package, which runs out of memory for as long as a file exists."""

from pathlib import Path

import torch

import pupiltune


class ScaledSettings(pupiltune.MethodSettings):
    implementation = "own_method:Scaled"

    scale: float = 1.0
    short_of_memory: str = ""


class Scaled(pupiltune.Method):
    def loss(self, step):
        if step == 6 and Path(self.config.method.short_of_memory).is_file():
            raise torch.OutOfMemoryError("no room")
        images, masks = self.feed.labeled(step)
        return self.config.method.scale * self.task.supervised_loss(self.student(images), masks)
