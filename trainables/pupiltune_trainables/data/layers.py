"""Labels as the pack keeps them: run lengths, boxes, or a bare title.

It keeps each mask value or drawn shape as a layer of its own, so that classes, mappings and
the painting order can change without decoding anything again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.findings import Problem

IGNORE = 255
RUN = np.dtype([("value", np.uint8), ("length", np.uint32)])
BOX = np.dtype([("corners", np.float32, (4,)), ("class", np.uint8)])
MOST_VALUES = 256
BLURRED = (
    "A mask must hold exact values, and JPEG or smooth resizing blurs them. Export the masks again as PNG; "
    "for black-and-white masks, data.threshold=128 also does."
)


class Layer(NamedTuple):
    name: str  # a title, a value `3`, a colour `#ff0000`, or a palette entry `3#ff0000`
    # uint32 positions in the flattened label, at which the layer starts and stops in turn.
    # Of a box: its float32 left, top, right and bottom.
    edges: np.ndarray


@dataclass(frozen=True)
class Canvas:
    """The upright image that a label belongs to, and the part of it that the crop keeps."""

    image: str
    height: int
    width: int
    kept: tuple[slice, slice]
    threshold: int | None = None

    @property
    def kept_shape(self) -> tuple[int, int]:
        rows, columns = self.kept
        return rows.stop - rows.start, columns.stop - columns.start

    def check_size(self, height: int, width: int, path: str) -> None:
        if (height, width) != (self.height, self.width):
            raise Problem(
                "A label must have the size of its image, once that is turned as its EXIF tag says. "
                "Export the two at one size.",
                f"{path} is {width}×{height}, but {self.image} is {self.width}×{self.height}",
            )

    def shape_layer(self, title: str, inside: np.ndarray | None) -> Layer:
        """`inside` is bool [height, width], or None for a point or line."""
        title = _checked(title)
        if inside is None:
            return Layer(title, np.empty(0, np.uint32))
        edges = np.flatnonzero(np.diff(inside[self.kept].ravel(), prepend=False, append=False))
        return Layer(title, edges.astype(np.uint32))

    def box_layer(self, title: str, corners: Any) -> Layer:
        """`corners` are the left, top, right and bottom in the whole image."""
        edges = np.array([float(corner) for corner in corners]) - [part.start for part in self.kept[::-1]] * 2
        if not (np.abs(edges) <= limits.PIXELS).all():
            raise ValueError(f"a box's corners must be finite numbers of pixels, and not {edges.tolist()}")
        return Layer(_checked(title), edges.astype(np.float32))

    def mask_layers(self, mask: np.ndarray, path: str, name: Callable[[list], str]) -> list[Layer]:
        """`mask` is [height, width] or [height, width, channels]; `name` is given a pixel's channels."""
        self.check_size(mask.shape[0], mask.shape[1], path)
        kept = np.atleast_3d(mask[self.kept])
        channels, flat = kept.shape[2], kept.ravel()
        if self.threshold is not None:
            channels, flat = 1, (kept[..., :3].max(2) >= self.threshold).ravel().astype(np.uint8)
        changes = np.flatnonzero(flat[channels:] != flat[:-channels]) // channels + 1
        bounds = np.concatenate([[0], changes, [flat.size // channels]]).astype(np.uint32)
        bounds = bounds[np.append(True, bounds[1:] != bounds[:-1])]
        pixels = flat.reshape(-1, channels)[bounds[:-1]]
        codes = pixels[:, 0] if channels == 1 else pixels @ (1 << 16 * np.arange(channels))
        distinct, first = np.unique(codes, return_index=True)
        if len(distinct) > MOST_VALUES:
            raise Problem(BLURRED, f"{path} holds {len(distinct):,} different values")
        spans = np.column_stack([bounds[:-1], bounds[1:]])
        return [
            Layer(name(pixels[run].tolist()), spans[codes == code].ravel())
            for code, run in zip(distinct, first, strict=True)
        ]


def _checked(title: Any) -> str:
    if not isinstance(title, str) or not title.strip():
        raise ValueError("a shape has no class title")
    return title.strip()


def paint(layers: Sequence[np.ndarray], pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """Lays each layer over those before it. Returns each run's top layer (or -1) and its length."""
    cuts = np.sort(np.concatenate([np.array([0, pixels], np.uint32), *layers]))
    cuts = cuts[np.append(True, cuts[1:] != cuts[:-1])]
    top = np.full(len(cuts) - 1, -1)
    for number, edges in enumerate(layers):
        top[(edges.searchsorted(cuts[:-1], side="right") & 1).astype(bool)] = number
    return top, np.diff(cuts)
