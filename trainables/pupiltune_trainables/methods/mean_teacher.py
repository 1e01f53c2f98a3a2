"""Mean Teacher (Tarvainen and Valpola, NeurIPS 2017), as Faraji et al. 2026 use it."""

import functools
from typing import cast

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pupiltune_spaces.methods import MeanTeacherSettings
from pupiltune_trainables.methods.noise import with_noise
from pupiltune_trainables.methods.taught import Taught
from pupiltune_trainables.tasks.categorical import Categorical


class MeanTeacher(Taught):
    task: Categorical

    @property
    def settings(self) -> MeanTeacherSettings:
        return cast(MeanTeacherSettings, self.config.method)

    @functools.cached_property
    def _weights(self) -> tuple[list[Tensor], list[Tensor]]:
        return list(self.average.parameters()), list(self.network.parameters())

    def losses(self, step: int) -> tuple[Tensor, Tensor]:
        images, labels = self.feed.labeled(step)
        clean, noise = self.feed.unlabeled(step), self.settings.noise
        noisy = with_noise(clean, noise, self.feed.generator("noise", step), self.feed.unlabeled_count)
        for_student, for_teacher = (noisy, clean) if noise.side == "student" else (clean, noisy)
        with torch.no_grad():
            target = self.teacher(for_teacher)
        labeled, unlabeled = self.student(torch.cat([images, for_student])).split([len(images), len(clean)])
        return self.task.supervised_loss(labeled, labels), self.task.consistency_loss(unlabeled, target)

    def update_average(self, step: int) -> None:
        """The teacher is a copy until it teaches. From then on it gathers BatchNorm statistics of its own."""
        if self.consistency_weight(step):
            get_ema_multi_avg_fn(self.settings.alpha)(*self._weights, None)
        elif self.consistency_weight(step + 1) or self.model is self.average:
            self.average.load_state_dict(self.network.state_dict())
