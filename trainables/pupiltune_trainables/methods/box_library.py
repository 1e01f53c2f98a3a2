"""Category Control Embed: labelled boxes, the rare classes most often, blended into unlabelled frames."""

import numpy as np
import torch
from torch import Tensor

from pupiltune_spaces.methods import BoxTeacherSettings
from pupiltune_trainables import ranks
from pupiltune_trainables.box_batches import UNSURE, areas, overlaps, relabeled
from pupiltune_trainables.data.feed import Feed, as_input, on_device
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.job import Job
from pupiltune_trainables.tasks.base import Task

_LARGEST_SCALE, _HIDDEN_SHARE = 1.25, 0.5


class BoxLibrary:
    def __init__(self, settings: BoxTeacherSettings, job: Job, task: Task, feed: Feed) -> None:
        self._settings, self._dataset, self._feed, self._flips = (
            settings,
            job.dataset,
            feed,
            job.config.augment.flips,
        )
        rows = job.selection().labeled
        labels = task.labels(job.dataset, rows)
        known = labels[..., 4] >= 0
        self._rows, self._boxes = rows[known.nonzero()[0]], labels[known]
        classes = self._boxes[:, 4].astype(int)
        # Each class's chance is shared among its boxes.
        weights = np.bincount(classes)[classes] ** -(1.0 + settings.rarity)
        self._chances = weights / weights.sum()

    def embedded(self, images: Tensor, boxes: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """This worker's unlabelled images [N, 3, H, W] and their boxes, with the crops and theirs."""
        beta, (height, width) = self._settings.beta, images.shape[2:]
        y, x = ((torch.arange(side, device=images.device) + 0.5) / side for side in (height, width))
        for number in range(self._settings.crops):
            crops, added = self._crops(images, f"embed {number}", step)
            x0, y0, x1, y1, _ = added.T[..., None, None, None]
            inside = (x0 < x) & (x < x1) & (y0 < y[:, None]) & (y[:, None] < y1)
            images = torch.lerp(images, crops, beta * inside)
            hidden = overlaps(boxes, added[:, None])[..., 0] > _HIDDEN_SHARE * areas(boxes)
            boxes = torch.cat([relabeled(boxes, hidden, UNSURE), added[:, None]], 1)
        return images.contiguous(memory_format=torch.channels_last), boxes

    def _crops(self, like: Tensor, purpose: str, step: int) -> tuple[Tensor, Tensor]:
        """For each image, a labelled frame moved so that one of its boxes lies at a random place, and that box."""
        count, random = self._feed.unlabeled_count, self._feed.random(purpose, step)
        picks = random.choice(len(self._rows), count, p=self._chances)
        start, end, classes = np.split(self._boxes[picks], [2, 4], 1)
        sides = (end - start) * self._dataset.shape[::-1] / like.shape[:1:-1]
        sides *= _LARGEST_SCALE ** random.uniform(-1, 1, (count, 1))
        sides /= sides.max(1, keepdims=True).clip(min=1)
        corner = random.random((count, 2)) * (1 - sides)
        steps = (end - start) / sides * np.where(self._flips & (random.random((count, 2)) < 0.5), -1, 1)
        shifts = (start + end - 1) - steps * (2 * corner + sides - 1)
        drawn = (
            np.dstack([steps[:, None] * np.eye(2), shifts]),
            np.hstack([corner, corner + sides, classes]),
        )
        own = ranks.own_share(count)
        views, added = (on_device(array[own].astype(np.float32), like.device) for array in drawn)
        place = Placement(
            views.new_zeros(len(views), 4, dtype=torch.bool), views, (like.shape[2], like.shape[3])
        )
        frames = place(as_input(on_device(self._dataset.images(self._rows[picks[own]]), like.device)))
        return self._feed.recolored(frames, count, self._settings.color, f"{purpose} color", step), added
