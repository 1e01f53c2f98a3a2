"""Detection: labels are as in `box_batches.py`, and predictions [N, 100, 6] are x0, y0, x1, y1, class and confidence."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import nms

from pupiltune_analysis.detection import score_image
from pupiltune_spaces.methods import BACKGROUND_SCORE
from pupiltune_trainables.box_batches import PADDING, UNSURE, areas, padded, relabeled
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.models.fcos import Dense
from pupiltune_trainables.tasks.base import Task
from pupiltune_trainables.tasks.fcos_loss import fcos_loss

_CANDIDATES, _MOST_BOXES, _SAME_OBJECT, _LEAST_CONFIDENCE = 1000, 100, 0.6, 0.05
_LEAST_VISIBLE = 0.5


def found_boxes(outputs: Tensor) -> Tensor:
    """Predictions in shares of the frame, the most confident first. Unused rows have confidence 0."""
    dense = Dense.of(outputs)
    confidences = (dense.logits.sigmoid() * dense.centeredness.sigmoid()[..., None]).sqrt().flatten(1)
    confidences, places = confidences.topk(min(_CANDIDATES, confidences.shape[1]))
    points, classes = places // dense.logits.shape[-1], (places % dense.logits.shape[-1])[..., None]
    boxes = dense.boxes.gather(1, points[..., None].expand(-1, -1, 4)).clamp(0, 1)
    # Moved apart, boxes of different classes never suppress each other.
    kept = torch.stack(
        [
            torch.zeros_like(own).scatter(0, nms(apart, own, _SAME_OBJECT), 1.0)
            for apart, own in zip(boxes + 2 * classes, confidences, strict=True)
        ]
    )
    confidences = confidences * kept * (confidences >= _LEAST_CONFIDENCE) * (areas(boxes) > 0)
    best = confidences.topk(min(_MOST_BOXES, confidences.shape[1])).indices
    return torch.cat([boxes, classes.float(), confidences[..., None]], -1).gather(
        1, best[..., None].expand(-1, -1, 6)
    )


def unfitted(boxes: np.ndarray, window: tuple[slice, slice], shape: tuple[int, int]) -> np.ndarray:
    """Boxes [n, 4] of a network's input, in the pixels of the image of `shape` that fills its `window`."""
    start, end = ([getattr(part, edge) for part in window[::-1]] * 2 for edge in ("start", "stop"))
    return ((boxes - start) / np.subtract(end, start)).clip(0, 1) * (shape[::-1] * 2)


class Detection(Task):
    outside = "zeros"  # a mirrored edge would show lesions that have no box

    @property
    def taught(self) -> slice:
        """The class of `data.unknown` is the last."""
        held_out = bool(self.config.data.unknown) and not getattr(self.config.method, "unknown_labels", False)
        return slice(len(self.classes) - held_out)

    def labels(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        batch = padded([self._packed_boxes(dataset, row) for row in rows])
        batch[..., :4] /= np.tile(dataset.shape[::-1], 2)
        batch[batch[..., 4] >= self.taught.stop, 4] = UNSURE
        return batch

    def placed(self, labels: Tensor, place: Placement) -> Tensor:
        """A box that is mostly cut off teaches nothing."""
        whole = place.boxes(labels[..., :4])
        visible = torch.cat([whole.clamp(0, 1), labels[..., 4:]], -1)
        return relabeled(visible, areas(visible) < _LEAST_VISIBLE * areas(whole), UNSURE)

    def focus(self, label: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
        if not len(classes := np.unique(label[label[:, 4] >= 0, 4])):
            return None
        x0, y0, x1, y1, _ = random.choice(label[label[:, 4] == random.choice(classes)])
        return np.array([y0 + y1, x0 + x1]) / 2

    def supervised_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return fcos_loss(Dense.of(outputs), labels)

    def pseudo_labels(
        self, outputs: Tensor, threshold: float, background: float = BACKGROUND_SCORE
    ) -> Tensor:
        found = found_boxes(outputs)
        confidence = found[..., 5]
        boxes = relabeled(found, confidence < threshold, UNSURE)
        return relabeled(boxes, confidence <= min(background, threshold), PADDING)

    def predict(self, network: nn.Module, images: Tensor, *, quick: bool = False) -> Tensor:
        """In the pixels of `images`. FCOS's score is a square root, and at 0.3 would pass mostly false boxes."""
        height, width = images.shape[2:]
        found = found_boxes(network(images))
        return torch.cat(
            [found[..., :5] * found.new_tensor([width, height, width, height, 1]), found[..., 5:] ** 2], -1
        )

    def score(self, prediction: Tensor, dataset: Dataset, row: int, *, quick: bool) -> list[dict[str, Any]]:
        """In the image's own pixels."""
        found, frame = prediction[prediction[:, 5] > 0].cpu().numpy(), dataset.layout[row]
        boxes = unfitted(found[:, :4], dataset.window(row), (frame["height"], frame["width"]))
        true_boxes, true_ids = dataset.boxes(row)
        true_ids = self._own_ids(dataset)[true_ids]
        return score_image(boxes, found[:, 4].astype(int), found[:, 5], true_boxes, true_ids, self.classes)

    def sample(self, prediction: Tensor, dataset: Dataset, row: int) -> tuple[np.ndarray, np.ndarray]:
        true, found = self._packed_boxes(dataset, row)[:_MOST_BOXES], prediction[prediction[:, 5] > 0].cpu()
        label, predicted = np.full((2, _MOST_BOXES, 6), np.nan, np.float32)
        label[: len(true)], predicted[: len(found)] = np.column_stack([true, np.ones(len(true))]), found
        return label, predicted

    def _packed_boxes(self, dataset: Dataset, row: int) -> np.ndarray:
        boxes, ids = dataset.boxes(row)
        return np.column_stack([dataset.fitted(row, boxes), self._own_ids(dataset)[ids]])
