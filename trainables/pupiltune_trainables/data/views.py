"""Crops, turned and scaled, cut from a batch by one interpolation on the device."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from pupiltune_spaces.config import AugmentSettings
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


def viewed(
    images: Tensor, masks: Tensor | None, views: Tensor, shape: tuple[int, int]
) -> tuple[Tensor, Tensor | None]:
    """Crops of images [N, 3, H, W] and masks [N, H, W]. Beyond its edges a frame is mirrored."""
    with torch.autocast(images.device.type, enabled=False):
        grid = affine_grid(views, [len(views), 1, *shape], align_corners=False)
        if masks is not None:
            masks = grid_sample(masks[:, None].float(), grid, "nearest", "reflection", align_corners=False)[
                :, 0
            ]
        return grid_sample(images, grid, "bilinear", "reflection", align_corners=False), masks
