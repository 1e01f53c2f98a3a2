"""Augmentation: the paper's, batched on the device, and any albumentations pipeline."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pupiltune_spaces.config import AugmentSettings
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.box_batches import PADDING, padded


def draw_moves(settings: AugmentSettings, count: int, random: np.random.Generator) -> np.ndarray:
    """[count, 4] switches: quarter turn, half turn, flip left to right, flip top to bottom."""
    allowed = [settings.quarter_turns] * 2 + [settings.flips] * 2
    return (random.random((count, 4)) < 0.5) & allowed


def moved(frames: Tensor, moves: Tensor) -> Tensor:
    """Turns and flips images [N, H, W, 3] or masks [N, H, W]. Frames that are not square turn by halves."""
    quarter, half, across, down = moves.T.reshape(4, -1, *[1] * (frames.ndim - 1))
    if frames.shape[1] == frames.shape[2]:
        frames = torch.where(quarter, frames.rot90(1, (1, 2)), frames)
    frames = torch.where(half ^ across, frames.flip(2), frames)
    return torch.where(half ^ down, frames.flip(1), frames).contiguous()


class Pipeline:
    """albumentations transforms, applied frame by frame on the CPU, each frame under its own seed."""

    def __init__(self, transforms: Sequence[dict[str, Any]], task: TaskName = "segmentation") -> None:
        self._target = {"segmentation": "mask", "detection": "bboxes"}.get(task)
        boxes = {"bbox_params": {"format": "albumentations", "clip": True}} if task == "detection" else {}
        self._compose = _transform({"name": "Compose", "transforms": transforms} | boxes)

    def __call__(
        self, images: np.ndarray, labels: np.ndarray | None, seeds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None]:
        target, results = self._target, []
        for index, seed in enumerate(seeds):
            self._compose.set_random_seed(int(seed))
            label = None if labels is None else labels[index]
            if target == "bboxes":
                label = np.zeros((0, 5), np.float32) if label is None else label[label[:, 4] != PADDING]
            results.append(
                self._compose(
                    image=images[index], **({target: label} if target and label is not None else {})
                )
            )
        images = np.stack([result["image"] for result in results])
        if images.dtype != np.uint8:
            raise InputError(
                f"augment.albumentations gives {images.dtype} images, but must give 8-bit ones. "
                "Remove Normalize and ToTensorV2: the model normalises its own input."
            )
        if labels is None or not target:
            return images, labels
        changed = [result[target] for result in results]
        return images, padded(changed) if target == "bboxes" else np.stack(changed)


def _transform(description: dict[str, Any]) -> Any:
    import albumentations  # slow to import, and most runs do without it

    arguments = dict(description)
    name = str(arguments.pop("name", None) or arguments.pop("__class_fullname__", ""))
    if not isinstance(kind := getattr(albumentations, name, None), type):
        raise InputError(
            f"augment.albumentations has {description!r:.80}, but needs the `name` of a transform. "
            + suggest(name or "RandomBrightnessContrast", dir(albumentations))
        )
    if "transforms" in arguments:
        arguments["transforms"] = [_transform(inner) for inner in arguments["transforms"]]
    try:
        with warnings.catch_warnings():
            # albumentations only warns of an argument that it is about to ignore.
            warnings.filterwarnings("error", message=".*not valid for transform")
            return kind(**arguments)
    except (TypeError, ValueError, UserWarning) as error:
        raise InputError(f"augment.albumentations: {name} refuses its arguments. {error}") from None
