"""From a decoded picture to the network's input."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from pupiltune_spaces.data import Crop, DataSettings
from pupiltune_trainables.data.findings import Problem

THUMBNAIL = 64


@dataclass(frozen=True)
class Fitting:
    shape: tuple[int, int]
    pad: bool = False
    nearest: bool = False

    @classmethod
    def of(cls, settings: DataSettings) -> Self:
        return cls(settings.shape, settings.fit == "pad", settings.resize == "nearest")

    def least_side(self, *, cut: bool) -> int | None:
        """How far a JPEG may be reduced as it is decoded. One that is to be `cut` needs all its pixels."""
        return None if cut or self.nearest else max(*self.shape, 256)

    def window(self, height: int, width: int) -> tuple[slice, slice]:
        """The part of the input that a picture of this size covers."""
        rows, columns = self.shape
        if self.pad:
            scale = min(rows / height, columns / width)
            rows, columns = max(1, round(height * scale)), max(1, round(width * scale))
        top, left = (self.shape[0] - rows) // 2, (self.shape[1] - columns) // 2
        return slice(top, top + rows), slice(left, left + columns)

    def image(self, pixels: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The input, and a grey thumbnail that hardly depends on these settings."""
        rows, columns = self.window(height, width)
        size = (rows.stop - rows.start, columns.stop - columns.start)
        resized = pick(pixels, size) if self.nearest else average(pixels, size)
        smooth = pixels if self.nearest or min(size) < 2 * THUMBNAIL else resized
        thumbnail = average(cv2.cvtColor(smooth, cv2.COLOR_RGB2GRAY), (THUMBNAIL, THUMBNAIL))
        if size == self.shape:
            return resized, thumbnail
        padded = np.zeros((*self.shape, 3), np.uint8)
        padded[rows, columns] = resized
        return padded, thumbnail


def pick(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Nearest neighbour, measured between pixel centres so that nothing shifts."""
    return cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def average(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Area averaging. OpenCV is quick only at halving, so we interpolate to a power of two and halve."""
    factors = [
        1 << (max(1, have // want).bit_length() - 1) for have, want in zip(pixels.shape, size, strict=False)
    ]
    factor = max(factors)
    pixels = cv2.resize(pixels, (size[1] * factor, size[0] * factor), interpolation=cv2.INTER_LINEAR)
    while factor := factor // 2:
        pixels = cv2.resize(pixels, (size[1] * factor, size[0] * factor), interpolation=cv2.INTER_AREA)
    return pixels


def cropped(crop: Crop | None, height: int, width: int, path: str) -> tuple[slice, slice]:
    if crop is None:
        return slice(0, height), slice(0, width)
    if crop.top + crop.bottom >= height or crop.left + crop.right >= width:
        rule = f"data.crop gives the pixels to cut from each edge, and ({crop}) leaves none. Lower it."
        raise Problem(rule, f"{path} is {width}×{height}")
    return slice(crop.top, height - crop.bottom), slice(crop.left, width - crop.right)


def half_of(columns: slice, side: str) -> slice:
    """Of an odd width, both halves get the middle column."""
    half = -(-(columns.stop - columns.start) // 2)
    start = columns.start if side == "left" else columns.stop - half
    return slice(start, start + half)
