"""What a task must say about its predictions, so that they can be drawn, listed and exported."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from PIL import Image, ImageColor
from torch import Tensor

from pupiltune_analysis.colours import colour
from pupiltune_analysis.drawing import draw_boxes

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Placement:
    """Where the network's input came from."""

    shape: tuple[int, int]
    """Of the upright frame."""
    kept: Window
    """The part of the frame that `data.crop` leaves."""
    window: Window
    """The part of the input that this covers."""

    @property
    def kept_shape(self) -> tuple[int, int]:
        rows, columns = self.kept
        return rows.stop - rows.start, columns.stop - columns.start


@dataclass(frozen=True)
class Prediction(ABC):
    """For one frame, in that frame's own pixels."""

    array: np.ndarray
    """What Python callers get, and what the exported model gives."""
    classes: Sequence[str]
    threshold: float | None = None
    """The operating point of a classifier with two classes."""

    COLUMNS: ClassVar[tuple[str, ...]]
    OUTPUT: ClassVar[str]
    """The exported model's output, as ONNX declares it."""
    MEANING: ClassVar[str]
    """That output in words."""
    LEAST_AGREEMENT: ClassVar[float]
    ONNX: ClassVar[str]
    """Nodes from the predictor's `found` to that output. They may use what `export._FITTING` defines."""

    @staticmethod
    @abstractmethod
    def array_of(found: Tensor, placement: Placement) -> np.ndarray:
        """From the predictor's output for the frame, or for its two halves."""

    @abstractmethod
    def rows(self) -> list[list[Any]]:
        """Under `COLUMNS`."""

    @abstractmethod
    def drawn(self, frame: np.ndarray) -> np.ndarray:
        """A copy of the RGB frame with the prediction on it."""

    @abstractmethod
    def agreement(self, other: np.ndarray) -> float:
        """The share of the prediction that another runtime's array repeats."""

    def loses_a_class(self, other: np.ndarray) -> bool:
        """Whether that array lacks something too small to show in the agreement."""
        return False

    @staticmethod
    def categories(classes: Sequence[str]) -> Sequence[str]:
        """COCO's, which count from 1. None if COCO cannot hold the task."""
        return []

    def annotations(self) -> list[dict[str, Any]]:
        """COCO's, without the ids of image and annotation."""
        return []


@cache
def ink(index: int) -> tuple[int, ...]:
    """The report's colours, as RGB."""
    return ImageColor.getrgb(colour(index))


def with_boxes(
    frame: np.ndarray, boxes: np.ndarray, names: list[str], inks: list[tuple[int, ...]]
) -> np.ndarray:
    draw_boxes(picture := Image.fromarray(frame), boxes, names, np.array(inks))
    return np.asarray(picture)
