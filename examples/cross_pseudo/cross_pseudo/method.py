"""Cross pseudo supervision (Chen et al., CVPR 2021): two networks learn the labels, and each other's guesses."""

from typing import Any, cast

import torch
from torch import Tensor

import pupiltune
from cross_pseudo.settings import CrossPseudoSettings


class CrossPseudo(pupiltune.Method):
    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.settings = cast(CrossPseudoSettings, self.config.method)
        self.peer = self.add_network("peer", self.task.initial_network(1))

    def loss(self, step: int) -> Tensor:
        images, labels = self.feed.labeled(step)
        frames = torch.cat([images, self.feed.unlabeled(step)])
        first, second = self.student(frames), self.peer(frames)
        loss = self.task.supervised_loss
        supervised = loss(first[: len(images)], labels) + loss(second[: len(images)], labels)
        crossed = loss(first, self._guesses(second)) + loss(second, self._guesses(first))
        self.readings |= {"loss/supervised": supervised.detach(), "loss/crossed": crossed.detach()}
        progress = min(1.0, step / (self.settings.ramp * self.config.train.steps))
        return supervised + self.settings.weight * progress * crossed

    def _guesses(self, outputs: Tensor) -> Tensor:
        return self.task.pseudo_labels(outputs.detach(), threshold=0)
