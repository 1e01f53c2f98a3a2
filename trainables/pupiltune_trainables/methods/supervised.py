"""The baseline: labelled frames alone."""

from torch import Tensor

from pupiltune_trainables.methods.base import Method


class Supervised(Method):
    @property
    def is_replayable(self) -> bool:
        return True

    def loss(self, step: int) -> Tensor:
        images, labels = self.feed.labeled(step)
        return self.task.supervised_loss(self.student(images), labels)
