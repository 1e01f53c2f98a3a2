"""Segmentation's predictions."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from torch import Tensor

from pupiltune_trainables.inference.outlines import outlines
from pupiltune_trainables.inference.prediction import Placement, Prediction, ink
from pupiltune_trainables.tasks.segmentation import mask_of

_TINT = 0.35
_LEAST_DICE, _SPECK_PIXELS, _SPECK_SHARE = 0.8, 30, 0.0005
_GREEN = (60, 255, 90)  # for a lone class: it stands out from red tissue and from blue light


class Mask(Prediction):
    COLUMNS = ("class", "area", "x", "y")
    OUTPUT = "uint8[height, width] mask"
    MEANING = "the class id of each pixel"
    LEAST_AGREEMENT = 0.995
    ONNX = """
        covered = Slice(found, window_start, window_end, plane_axes)
        leading = Shape<end = 2>(found)
        enlarged_shape = Concat<axis = 0>(leading, kept)
        enlarged = Resize<mode = "linear">(covered, , , enlarged_shape)
        ids = ArgMax<axis = 1, keepdims = 0>(enlarged)
        bytes = Cast<to = 2>(ids)
        plane = Reshape(bytes, kept)
        mask = Pad(plane, cut)
    """

    @staticmethod
    def array_of(found: Tensor, placement: Placement) -> np.ndarray:
        mask = np.zeros(placement.shape, np.uint8)
        mask[placement.kept] = mask_of(found[0, :, *placement.window], placement.kept_shape)
        return mask

    def _regions(self) -> Iterator[tuple[int, np.ndarray]]:
        return ((index, (self.array == index).view(np.uint8)) for index in range(1, len(self.classes)))

    def rows(self) -> list[list[Any]]:
        rows = []
        for index, region in self._regions():
            sums = [cv2.reduce(region, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() for axis in (0, 1)]
            area = int(sums[0].sum())
            centre = [round(float(np.arange(len(line)) @ line) / area, 2) if area else None for line in sums]
            rows.append([self.classes[index], area, *centre])
        return rows

    def drawn(self, frame: np.ndarray) -> np.ndarray:
        picture, line = frame.copy(), max(1, round(min(frame.shape[:2]) / 400))
        dimmed = cv2.convertScaleAbs(frame, alpha=1 - _TINT)
        for index, region in self._regions():
            left, top, width, height = cv2.boundingRect(region)
            if width:
                box = np.s_[top : top + height, left : left + width]
                colour = ink(index - 1) if len(self.classes) > 2 else _GREEN
                tint = cv2.repeat(np.full((1, width, 3), _TINT * np.array(colour), np.uint8), height, 1)
                cv2.copyTo(cv2.add(dimmed[box], tint), region[box], picture[box])
                edges = cv2.findContours(region[box], cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
                cv2.drawContours(picture[box], edges, -1, colour, line)
        return picture

    def agreement(self, other: np.ndarray) -> float:
        return float(np.mean(self.array == other))

    def loses_a_class(self, other: np.ndarray) -> bool:
        for index, region in self._regions():
            if (area := np.count_nonzero(region)) >= max(_SPECK_PIXELS, _SPECK_SHARE * region.size):
                theirs = other == index
                if 2 * np.count_nonzero(region & theirs) < _LEAST_DICE * (area + np.count_nonzero(theirs)):
                    return True
        return False

    @staticmethod
    def categories(classes: Sequence[str]) -> Sequence[str]:
        return classes[1:]

    def annotations(self) -> list[dict[str, Any]]:
        return [
            {
                "category_id": index,
                "segmentation": [ring.ravel().tolist()],
                "area": cv2.contourArea(ring),
                "bbox": [*ring.min(0).tolist(), *np.ptp(ring, axis=0).tolist()],
                "iscrowd": 0,
            }
            for index, region in self._regions()
            for ring in outlines(region)
        ]
