"""The teacher labels a plain view, and the student learns those labels on a hard one. For any task.

After FixMatch (Sohn et al., NeurIPS 2020).
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor

from pupiltune_spaces.methods import PseudoLabelSettings
from pupiltune_trainables import ranks
from pupiltune_trainables.data.color import blurred
from pupiltune_trainables.data.feed import on_device
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.methods.taught import Taught

_BLUR_SIGMAS = (0.1, 1.5)

Batch = tuple[Tensor, Tensor]
"""Images and their labels."""


class PseudoLabeling(Taught):
    @property
    def settings(self) -> PseudoLabelSettings:
        return cast(PseudoLabelSettings, self.config.method)

    @property
    def alpha(self) -> float:
        return self.settings.alpha

    def losses(self, step: int) -> tuple[Tensor, Tensor]:
        labeled, (whole, place) = self.feed.labeled(step), self.feed.unlabeled_whole(step)
        with torch.no_grad():
            guesses = self.guesses(whole, place, step)
        self.readings |= self.readings_of(guesses)
        return self.lesson(labeled, (self._strong(place(whole), step), guesses), step)

    def guesses(self, whole: Tensor, place: Placement, step: int) -> Tensor:
        """The teacher's labels of the whole frames, placed as the student will see them."""
        outputs = self.teacher.eval()(whole)
        return self.task.placed(self.task.pseudo_labels(outputs, self.settings.threshold), place)

    def readings_of(self, guesses: Tensor) -> dict[str, Tensor]:
        return {"teacher/confident share": (guesses != IGNORE).float().mean()}

    def lesson(self, labeled: Batch, guessed: Batch, step: int) -> tuple[Tensor, Tensor]:
        """The student's loss on each."""
        first, second = self.student(torch.cat([labeled[0], guessed[0]])).tensor_split([len(labeled[0])])
        return self.task.supervised_loss(first, labeled[1]), self.task.supervised_loss(second, guessed[1])

    def _strong(self, images: Tensor, step: int) -> Tensor:
        count, random = self.feed.unlabeled_count, self.feed.random("blur", step)
        images = self.feed.recolored(images, count, self.settings.color, "unlabeled color", step)
        if not self.settings.blur:
            return images
        sigmas = random.uniform(*_BLUR_SIGMAS, count) * (random.random(count) < self.settings.blur)
        return blurred(images, on_device(sigmas[ranks.own_share(count)].astype(np.float32), images.device))
