"""Out-of-distribution fusion: an auxiliary detector's unknown objects, merged with the teacher's boxes."""

from dataclasses import dataclass
from typing import Self

import pyarrow.compute as pc
import torch
from torch import Tensor, nn

from pupiltune_analysis.scores import by_class, read_scores
from pupiltune_spaces.methods import BoxTeacherSettings
from pupiltune_trainables.box_batches import PADDING, areas, overlaps, relabeled
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import Job
from pupiltune_trainables.tasks.detection import found_boxes
from pupiltune_trainables.weights import trained_network

_SAME_OBJECT = 0.5


@dataclass(frozen=True)
class Fusion:
    detector: nn.Module
    least_confidence: float
    thresholds: Tensor
    """For each class, the confidence from which an unknown object replaces a box of it. The last class is `unknown`."""

    @classmethod
    def of(cls, settings: BoxTeacherSettings, job: Job, hardware: Hardware) -> Self:
        teacher, detector = (earlier.folder for earlier in job.earlier().values())
        found = by_class(read_scores(teacher.scores_file).filter(pc.field("split") == "val"))
        # A class that validation never shows has earned no trust.
        precisions = torch.tensor([found.get(name, 0.0) for name in job.dataset.classes[:-1]] + [0.0])
        thresholds = (settings.gamma * (precisions - 1)).exp().clamp(0, 1).to(hardware.device)
        return cls(trained_network(detector, hardware).eval(), settings.unknown_threshold, thresholds)

    def __call__(self, images: Tensor, boxes: Tensor) -> Tensor:
        return self.merged(boxes, found_boxes(self.detector(images)))

    def merged(self, boxes: Tensor, found: Tensor) -> Tensor:
        """An unknown object takes the place of the boxes that it overlaps if it beats them all, and else is dropped."""
        classes, confidence = boxes[..., 4].long(), found[..., 5]
        is_unknown = (found[..., 4] == len(self.thresholds) - 1) & (confidence > self.least_confidence)
        shared = overlaps(found, boxes)
        same = shared > _SAME_OBJECT * (areas(found)[:, :, None] + areas(boxes)[:, None] - shared)
        needed = self.thresholds[classes.clamp(min=0)] * (classes >= 0)
        wins = is_unknown & ~(same & (confidence[:, :, None] < needed[:, None])).any(2)
        replaced = (same & wins[:, :, None]).any(1)
        return torch.cat([relabeled(boxes, replaced, PADDING), relabeled(found, ~wins, PADDING)], 1)
