"""Batches of boxes [N, M, 5]: x0, y0, x1, y1 in shares of the frame's width and height, and the class."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

PADDING, UNSURE = -1, -2
"""In place of a class: no box, and a region that teaches neither for nor against any class."""


def padded(frames: Sequence[np.ndarray]) -> np.ndarray:
    """One batch from each frame's [m, 5]."""
    batch = np.zeros((len(frames), max(1, *map(len, frames)), 5), np.float32)
    batch[..., 4] = PADDING
    for own, boxes in zip(batch, frames, strict=True):
        own[: len(boxes)] = np.reshape(boxes, (-1, 5))
    return batch


def areas(boxes: Tensor) -> Tensor:
    width, height = (boxes[..., 2:4] - boxes[..., :2]).clamp(min=0).unbind(-1)
    return width * height  # the gradient of `prod` would make the host wait for a GPU


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """[N, A, B]: the area that each of a frame's first boxes shares with each of its second."""
    first, second = first[:, :, None], second[:, None]
    return areas(
        torch.cat([first[..., :2].maximum(second[..., :2]), first[..., 2:4].minimum(second[..., 2:4])], -1)
    )


def relabeled(boxes: Tensor, where: Tensor, kind: int) -> Tensor:
    """Padding stays padding."""
    return torch.cat(
        [boxes[..., :4], boxes[..., 4:5].masked_fill((where & (boxes[..., 4] != PADDING))[..., None], kind)],
        -1,
    )
