"""Boxes moved between frames: CutMix (Yun et al., ICCV 2019), and pasting both ways (Bai et al., CVPR 2023)."""

import numpy as np
import torch
from torch import Tensor

from pupiltune_trainables.data.feed import on_device

CUTMIX_AREA, PASTE_AREA = (0.02, 0.4), (0.2, 0.5)
_LONGEST_ASPECT = 3.0


def draw_boxes(
    count: int, chance: float, area: tuple[float, float], like: Tensor, random: np.random.Generator
) -> Tensor:
    """bool [count, H, W] for frames `like` these: one box in a frame by `chance`, over a share in `area` of it."""
    aspects = _LONGEST_ASPECT ** random.uniform(-1, 1, (count, 1))
    sides = np.sqrt(random.uniform(*area, (count, 1)) * np.hstack([aspects, 1 / aspects])).clip(max=1)
    sides *= random.random((count, 1)) < chance
    starts = random.random((count, 2)) * (1 - sides)
    edges = on_device((np.stack([starts, starts + sides]) * like.shape[-2:]).round(), like.device)
    rows, columns = (
        (edges[0, :, axis, None] <= places) & (places < edges[1, :, axis, None])
        for axis, places in enumerate(torch.arange(side, device=like.device) for side in like.shape[-2:])
    )
    return rows[:, :, None] & columns[:, None, :]


def pasted(frames: Tensor, sources: Tensor, boxes: Tensor) -> Tensor:
    """Images [N, 3, H, W] or masks [N, H, W], each with its box taken from the frame that `sources` names."""
    return torch.where(boxes[:, None] if frames.ndim == 4 else boxes, frames[sources], frames)
