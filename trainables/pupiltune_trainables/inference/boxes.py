"""Detection's predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from pupiltune_analysis.detection import CONFIDENT, UNKNOWN
from pupiltune_trainables.inference.prediction import Placement, Prediction, ink, with_boxes
from pupiltune_trainables.tasks.detection import unfitted

_WHITE = (255, 255, 255)


class Boxes(Prediction):
    COLUMNS = ("class", "confidence", "x0", "y0", "x1", "y1")
    OUTPUT = "float[count, 6] boxes"
    MEANING = "x0, y0, x1, y1 in the frame's pixels, class id and confidence, the most confident first"
    LEAST_AGREEMENT = 0.9  # rounding can decide which of two like boxes survives
    ONNX = """
        xyxy = Constant<value_ints = [1, 0, 1, 0]>()
        widths = Constant<value_ints = [4, 1, 1]>()
        low = Constant<value_float = 0.0>()
        high = Constant<value_float = 1.0>()
        candidates = Squeeze(found, first_axis)
        corners, ids, confidences = Split<axis = 1>(candidates, widths)
        sides = Concat<axis = 0>(window_start, size, kept, cut_before)
        real_sides = Cast<to = 1>(sides)
        start_yx, size_yx, kept_yx, cut_yx = Split<num_outputs = 4>(real_sides)
        start_xy = Gather(start_yx, xyxy)
        size_xy = Gather(size_yx, xyxy)
        kept_xy = Gather(kept_yx, xyxy)
        cut_xy = Gather(cut_yx, xyxy)
        inside = Sub(corners, start_xy)
        shares = Div(inside, size_xy)
        clipped = Clip(shares, low, high)
        enlarged = Mul(clipped, kept_xy)
        moved = Add(enlarged, cut_xy)
        every_box = Concat<axis = 1>(moved, ids, confidences)
        column = Reshape(confidences, minus_one)
        used = Greater(column, low)
        boxes = Compress<axis = 0>(every_box, used)
    """

    @staticmethod
    def array_of(found: Tensor, placement: Placement) -> np.ndarray:
        boxes, (rows, columns) = found[0, found[0, :, 5] > 0].float().cpu().numpy(), placement.kept
        boxes[:, :4] = unfitted(boxes[:, :4], placement.window, placement.kept_shape)
        boxes[:, :4] += [columns.start, rows.start] * 2
        return boxes

    def rows(self) -> list[list[Any]]:
        return [
            [self.classes[int(index)], round(confidence, 5), *(round(edge, 2) for edge in corners)]
            for *corners, index, confidence in self.array.tolist()
        ]

    def drawn(self, frame: np.ndarray) -> np.ndarray:
        boxes = self.array[self.array[:, 5] >= CONFIDENT][::-1]
        ids = boxes[:, 4].astype(int).tolist()
        names = [f"{self.classes[index]} {sure:.2f}" for index, sure in zip(ids, boxes[:, 5], strict=True)]
        inks = [_WHITE if self.classes[index] == UNKNOWN else ink(index) for index in ids]
        return with_boxes(frame, boxes[:, :4], names, inks)

    def agreement(self, other: np.ndarray) -> float:
        """Each box counts by its confidence, and by its overlap with the other side's best box of its class."""
        ours, theirs = torch.from_numpy(self.array), torch.from_numpy(other)
        if not (len(ours) and len(theirs)):
            return float(not (torch.cat([ours, theirs])[:, 5] >= CONFIDENT).any())
        same = box_iou(ours[:, :4], theirs[:, :4]).nan_to_num(1) * (ours[:, 4:5] == theirs[:, 4])
        same *= 1 - (ours[:, 5:] - theirs[:, 5]).abs()
        weights = torch.cat([ours[:, 5], theirs[:, 5]])
        return float(torch.cat([same.amax(1), same.amax(0)]) @ weights / weights.sum())

    @staticmethod
    def categories(classes: Sequence[str]) -> Sequence[str]:
        return classes

    def annotations(self) -> list[dict[str, Any]]:
        return [
            {
                "category_id": int(index) + 1,
                "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
                "area": round((x1 - x0) * (y1 - y0), 2),
                "iscrowd": 0,
                "score": round(confidence, 5),
            }
            for x0, y0, x1, y1, index, confidence in self.array.tolist()
        ]
