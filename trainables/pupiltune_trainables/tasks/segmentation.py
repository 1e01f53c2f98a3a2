"""Segmentation: labels are masks [N, H, W], and outputs logits [N, C, H, W]."""

from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from pupiltune_analysis.segmentation import score_image
from pupiltune_trainables import ranks
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.tasks.categorical import Categorical, planes
from pupiltune_trainables.tasks.regions import with_largest_region

_DICE_SMOOTHING = 1e-5
_PIXELS = (0, 2, 3)


def mask_of(logits: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    """Logits [C, h, w] to class ids [H, W]. Enlarging the logits, not the ids, keeps outlines smooth."""
    if logits.is_cuda:
        return interpolate(planes(logits[None]), shape, mode="bilinear")[0].argmax(0).byte().cpu().numpy()
    # On a CPU, enlarging and comparing plane by plane is many times faster.
    enlarged = (cv2.resize(plane, shape[::-1]) for plane in planes(logits).numpy())
    best, ids = next(enlarged), np.zeros(shape, np.uint8)
    for index, plane in enumerate(enlarged, 1):
        np.maximum(ids, (plane > best).view(np.uint8) * np.uint8(index), out=ids)
        np.maximum(best, plane, out=best)
    return ids


class Segmentation(Categorical):
    def labels(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        return dataset.masks(rows)

    def placed(self, labels: Tensor, place: Placement) -> Tensor:
        return place(labels).long()

    def focus(self, label: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
        classes = np.flatnonzero(np.bincount(label.ravel())[1:IGNORE]) + 1
        if not len(classes):
            return None
        pixel = random.choice(np.flatnonzero(label == random.choice(classes)))
        return (np.array(np.unravel_index(pixel, label.shape)) + 0.5) / label.shape

    def supervised_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """½(cross-entropy + Dice loss)."""
        log_probabilities, classes = planes(outputs).log_softmax(1), len(self.classes)
        # An ignored pixel matches no class, and so drops out of every sum.
        is_class = labels.unsqueeze(1) == torch.arange(classes, device=labels.device).view(-1, 1, 1)
        truth = is_class.float()
        probabilities = log_probabilities.exp() * (labels < classes).unsqueeze(1)
        terms = (log_probabilities * truth, probabilities * truth, probabilities.square(), truth)
        log_likelihood, overlap, predicted, true = ranks.global_sum(
            torch.stack([term.sum(_PIXELS) for term in terms])
        )
        cross_entropy = -log_likelihood.sum() / true.sum().clamp(min=1)
        dice = (2 * overlap + _DICE_SMOOTHING) / (predicted + true + _DICE_SMOOTHING)
        return (cross_entropy + 1 - dice.mean()) / 2

    def predict(self, network: nn.Module, images: Tensor, *, quick: bool = False) -> Tensor:
        logits = self._logits(network, images, quick=quick)
        return with_largest_region(logits) if self.config.scoring.largest_region else logits

    def score(self, prediction: Tensor, dataset: Dataset, row: int, *, quick: bool) -> list[dict[str, Any]]:
        """At the label's own resolution."""
        label = dataset.label(row)
        mask = self._as_ids_of(dataset, mask_of(prediction[:, *dataset.window(row)], label.shape))
        return score_image(mask, label, dataset.classes, distances=not quick)

    def sample(self, prediction: Tensor, dataset: Dataset, row: int) -> tuple[np.ndarray, np.ndarray]:
        return dataset.masks(np.array([row]))[0], mask_of(prediction, prediction.shape[1:])

    def _as_ids_of(self, dataset: Dataset, mask: np.ndarray) -> np.ndarray:
        """Classes are matched by name, and those that the dataset lacks count as its background."""
        if (theirs := dataset.classes) == list(self.classes):
            return mask
        return np.array([theirs.index(name) if name in theirs else 0 for name in self.classes], np.uint8)[
            mask
        ]
