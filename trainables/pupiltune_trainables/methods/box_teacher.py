"""Mean Teacher for detection, with the two modules of Lu et al. (arXiv 2408.12355) as switches."""

from typing import Any, cast

from torch import Tensor

from pupiltune_spaces.methods import BoxTeacherSettings
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.methods.box_library import BoxLibrary
from pupiltune_trainables.methods.fusion import Fusion
from pupiltune_trainables.methods.pseudo_labeling import Batch, PseudoLabeling
from pupiltune_trainables.tasks.detection import Detection


class BoxTeacher(PseudoLabeling):
    task: Detection

    def __init__(self, *context: Any) -> None:
        super().__init__(*context)
        settings, job = self.settings, self.task.job
        assert job is not None
        self.library = BoxLibrary(settings, job, self.task, self.feed) if settings.embed else None
        self.fusion = Fusion.of(settings, job, self.hardware) if settings.fusion else None

    @property
    def settings(self) -> BoxTeacherSettings:
        return cast(BoxTeacherSettings, self.config.method)

    def guesses(self, whole: Tensor, place: Placement, step: int) -> Tensor:
        boxes = self.task.pseudo_labels(
            self.teacher.eval()(whole), self.settings.threshold, self.settings.background
        )
        return self.task.placed(self.fusion(whole, boxes) if self.fusion else boxes, place)

    def readings_of(self, guesses: Tensor) -> dict[str, Tensor]:
        return {"teacher/boxes a frame": (guesses[..., 4] >= 0).sum() / len(guesses)}

    def lesson(self, labeled: Batch, guessed: Batch, step: int) -> tuple[Tensor, Tensor]:
        return super().lesson(
            labeled, self.library.embedded(*guessed, step) if self.library else guessed, step
        )
