"""Crops, turned and scaled, cut from a batch by one interpolation on the device."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from pupiltune_spaces.config import AugmentSettings
from pupiltune_trainables.data.augment import moved

# How far a crop's centre may lie from its focus, as a share of the crop's side.
_JITTER = 0.25


def draw_view(
    settings: AugmentSettings, shape: tuple[int, ...], focus: np.ndarray | None, random: np.random.Generator
) -> np.ndarray:
    """The [2, 3] matrix that takes a crop's (x, y) to the frame's, both from -1 to 1."""
    angle = math.radians(random.uniform(-settings.rotation, settings.rotation))
    frame = np.array(shape[::-1])
    seen = np.array(settings.crop_shape(shape)[::-1]) * settings.scale ** random.uniform(-1, 1)
    room = np.abs(1 - seen / frame)
    if focus is None:
        center = random.uniform(-room, room)
    else:
        center = np.clip(
            2 * (focus[::-1] + random.uniform(-_JITTER, _JITTER, 2) * seen / frame) - 1, -room, room
        )
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    return np.column_stack([turn * seen / frame[:, None], center])


@dataclass(frozen=True)
class Placement:
    """Each frame's view and moves, to apply alike to images or logits [N, C, H, W] and to masks [N, H, W]."""

    moves: Tensor
    views: Tensor | None
    shape: tuple[int, int]
    outside: str = "reflection"

    def __call__(self, frames: Tensor) -> Tensor:
        if frames.ndim == 3:
            return moved(self._viewed(frames[:, None], "nearest")[:, 0], self.moves)
        return moved(self._viewed(frames, "bilinear").permute(0, 2, 3, 1), self.moves).permute(0, 3, 1, 2)

    def boxes(self, boxes: Tensor) -> Tensor:
        """[N, M, 4], in shares of the sides. A turned box bounds the ellipse within it, as lesions are rounded."""
        centers, halves = boxes[..., :2] + boxes[..., 2:] - 1, boxes[..., 2:] - boxes[..., :2]
        if self.views is not None:
            inverse = torch.linalg.inv_ex(self.views[:, None, :, :2]).inverse
            centers = (inverse * (centers - self.views[:, None, :, 2])[:, :, None]).sum(-1)
            halves = (inverse * halves[:, :, None]).norm(dim=-1)
        quarter, half, across, down = self.moves.T[..., None, None]
        if self.shape[0] == self.shape[1]:
            centers = torch.where(quarter, torch.cat([centers[..., 1:], -centers[..., :1]], -1), centers)
            halves = torch.where(quarter, halves.flip(-1), halves)
        centers = torch.where(torch.cat([half ^ across, half ^ down], -1), -centers, centers)
        return (torch.cat([centers - halves, centers + halves], -1) + 1) / 2

    def _viewed(self, frames: Tensor, mode: str) -> Tensor:
        if self.views is None:
            return frames
        with torch.autocast(frames.device.type, enabled=False):
            grid = affine_grid(self.views, [len(frames), 1, *self.shape], align_corners=False)
            return grid_sample(frames.float(), grid, mode, self.outside, align_corners=False)
