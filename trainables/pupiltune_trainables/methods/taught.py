"""What the methods with a teacher share: labels alone for a while, then a growing weight on its lessons."""

import math
from abc import abstractmethod
from typing import Any, cast

from torch import Tensor

from pupiltune_spaces.methods import TeacherSettings
from pupiltune_trainables.methods.supervised import Supervised


class Taught(Supervised):
    needs_average = True

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        self.teacher, self.schedule = self._for_steps(self.average), cast(TeacherSettings, self.config.method)
        self.first_taught_step = round(self.schedule.wait * self.config.train.steps)

    @abstractmethod
    def losses(self, step: int) -> tuple[Tensor, Tensor]:
        """Against the labels, and against the teacher."""

    def consistency_weight(self, step: int) -> float:
        if step < self.first_taught_step:
            return 0.0
        ramp_steps = self.schedule.ramp * self.config.train.steps
        progress = min(1.0, (step - self.first_taught_step) / ramp_steps) if ramp_steps else 1.0
        return self.schedule.weight * math.exp(-5 * (1 - progress) ** 2)

    def loss(self, step: int) -> Tensor:
        self.readings["schedule/lambda"] = weight = self.consistency_weight(step)
        if not weight:
            return super().loss(step)
        supervised, consistency = self.losses(step)
        self.readings |= {"loss/supervised": supervised.detach(), "loss/consistency": consistency.detach()}
        return supervised + weight * consistency
