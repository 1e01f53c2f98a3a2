"""Crops, turned and scaled, cut from a batch by one interpolation on the device."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from pupiltune_spaces.config import AugmentSettings
from pupiltune_trainables.data.augment import moved
from pupiltune_trainables.data.layers import IGNORE

# How far a crop's centre may lie from its focus, as a share of the crop's side.
_JITTER = 0.25


def draw_focus(mask: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
    """A pixel of one of the mask's classes, each as likely as any other, in shares of the height and width."""
    classes = np.flatnonzero(np.bincount(mask.ravel())[1:IGNORE]) + 1
    if not len(classes):
        return None
    pixel = random.choice(np.flatnonzero(mask == random.choice(classes)))
    return (np.array(np.unravel_index(pixel, mask.shape)) + 0.5) / mask.shape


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

    def __call__(self, frames: Tensor) -> Tensor:
        if frames.ndim == 3:
            return moved(self._viewed(frames[:, None], "nearest")[:, 0], self.moves)
        return moved(self._viewed(frames, "bilinear").permute(0, 2, 3, 1), self.moves).permute(0, 3, 1, 2)

    def _viewed(self, frames: Tensor, mode: str) -> Tensor:
        """Beyond its edges a frame is mirrored."""
        if self.views is None:
            return frames
        with torch.autocast(frames.device.type, enabled=False):
            grid = affine_grid(self.views, [len(frames), 1, *self.shape], align_corners=False)
            return grid_sample(frames.float(), grid, mode, "reflection", align_corners=False)
