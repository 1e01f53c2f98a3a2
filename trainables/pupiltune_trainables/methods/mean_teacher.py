"""Mean Teacher (Tarvainen and Valpola, NeurIPS 2017), as Faraji et al. 2026 use it."""

import copy
import math
from typing import Any, cast

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pupiltune_spaces.methods import MeanTeacherSettings
from pupiltune_trainables.methods.noise import with_noise
from pupiltune_trainables.methods.supervised import Supervised


class MeanTeacher(Supervised):
    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.settings = cast(MeanTeacherSettings, self.config.method)
        # It stays in training mode: it runs on batch statistics, which an average of weights lacks.
        self.teacher = copy.deepcopy(self.model).requires_grad_(False)
        self.first_taught_step = round(self.settings.wait * self.config.train.steps)

    def consistency_weight(self, step: int) -> float:
        if step < self.first_taught_step:
            return 0.0
        ramp_steps = self.settings.ramp * self.config.train.steps
        progress = min(1.0, (step - self.first_taught_step) / ramp_steps) if ramp_steps else 1.0
        return self.settings.weight * math.exp(-5 * (1 - progress) ** 2)

    def loss(self, step: int) -> Tensor:
        self.readings["schedule/lambda"] = weight = self.consistency_weight(step)
        if not weight:
            return super().loss(step)
        if step == self.first_taught_step:
            self.teacher.load_state_dict(self.model.state_dict())
        images, labels = self.feed.labeled(step)
        clean, noise = self.feed.unlabeled(step), self.settings.noise
        noisy = with_noise(clean, noise, self.feed.generator("noise", step), self.feed.unlabeled_count)
        for_student, for_teacher = (noisy, clean) if noise.side == "student" else (clean, noisy)
        with torch.no_grad():
            target = self.teacher(for_teacher)
        labeled, unlabeled = self.student(torch.cat([images, for_student])).split([len(images), len(clean)])
        supervised = self.task.supervised_loss(labeled, labels)
        consistency = self.task.consistency_loss(unlabeled, target)
        self.readings |= {"loss/supervised": supervised.detach(), "loss/consistency": consistency.detach()}
        return supervised + weight * consistency

    def after_update(self, step: int) -> None:
        if self.consistency_weight(step):
            average = get_ema_multi_avg_fn(self.settings.alpha)
            average(list(self.teacher.parameters()), list(self.model.parameters()), None)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"teacher": self.teacher}
