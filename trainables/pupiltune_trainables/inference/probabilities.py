"""Classification's predictions."""

from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor

from pupiltune_trainables.inference.prediction import Placement, Prediction, ink, with_boxes


class Probabilities(Prediction):
    COLUMNS = ("part", "class", "probability", "decided")
    OUTPUT = "double[parts, classes] probabilities"
    MEANING = "one row for the frame, or one each for its left and right half if it was trained on halves"
    LEAST_AGREEMENT = 0.98
    ONNX = "probabilities = Identity(found)"

    @staticmethod
    def array_of(found: Tensor, placement: Placement) -> np.ndarray:
        return found.cpu().numpy()

    def _decisions(self) -> list[int]:
        if self.threshold is None:
            return self.array.argmax(1).tolist()
        return (self.array[:, 1] >= self.threshold).astype(int).tolist()

    def rows(self) -> list[list[Any]]:
        parts = ["left", "right"] if len(self.array) == 2 else ["whole"]
        return [
            [part, name, probabilities[index], int(index == decided)]
            for part, probabilities, decided in zip(
                parts, self.array.tolist(), self._decisions(), strict=True
            )
            for index, name in enumerate(self.classes)
        ]

    def drawn(self, frame: np.ndarray) -> np.ndarray:
        ids, (height, width) = self._decisions(), frame.shape[:2]
        edges = np.linspace(0, width, len(ids) + 1)
        boxes = np.array([(left, 0, right, height) for left, right in pairwise(edges)])
        names = [f"{self.classes[index]} {self.array[part, index]:.2f}" for part, index in enumerate(ids)]
        return with_boxes(frame, boxes, names, [ink(index) for index in ids])

    def agreement(self, other: np.ndarray) -> float:
        return float(1 - abs(self.array - other).max())
