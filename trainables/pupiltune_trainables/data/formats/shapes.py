"""Outlines to pixels, for the formats whose tools do not prescribe how, and outlines to boxes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.layers import Canvas


def outline(points: Any) -> np.ndarray:
    """Checked x and y, as float [points, 2]."""
    corners = np.asarray(points, float).reshape(-1, 2)
    near = (np.abs(corners) <= limits.OUTLINE_PIXELS).all()  # NaN is not
    if not near or np.abs(np.diff(corners, axis=0)).sum() > limits.OUTLINE_PIXELS:
        raise ValueError(f"an outline must be finite and at most {limits.OUTLINE_PIXELS:,} pixels long")
    return corners


def polygon(canvas: Canvas, exterior: Any, holes: Sequence[Any] = ()) -> np.ndarray | None:
    """Bool [height, width], outline included as Pillow draws it; None under three corners."""
    if len(outline(exterior)) < 3:
        return None
    image = Image.new("L", (canvas.width, canvas.height))
    for fill, ring in [(1, exterior), *((0, hole) for hole in holes)]:
        if len(corners := outline(ring)) >= 3:
            ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill=fill)
    return np.asarray(image).view(bool)


def box(canvas: Canvas, left: float, top: float, right: float, bottom: float) -> np.ndarray | None:
    """Both corners are inside."""
    return polygon(canvas, [(left, top), (right, top), (right, bottom), (left, bottom)])


def ellipse(canvas: Canvas, x: float, y: float, rx: float, ry: float, angle: float) -> np.ndarray | None:
    outline([x, y, rx, ry, angle, 0])
    if min(rx, ry) <= 0:
        return None
    down, across = np.ogrid[: canvas.height, : canvas.width]
    along = (across - x) * np.cos(angle) + (down - y) * np.sin(angle)
    normal = (down - y) * np.cos(angle) - (across - x) * np.sin(angle)
    return (along * ry) ** 2 + (normal * rx) ** 2 <= (rx * ry) ** 2


def around(points: Any) -> list[float]:
    """The left, top, right and bottom of an outline."""
    corners = outline(points)
    return [*corners.min(0), *corners.max(0)] if len(corners) else [0] * 4


def around_pixels(inside: np.ndarray | None) -> list[float]:
    if inside is None or not inside.any():
        return [0] * 4
    columns, rows = np.flatnonzero(inside.any(0)), np.flatnonzero(inside.any(1))
    return [columns[0], rows[0], columns[-1] + 1, rows[-1] + 1]


def from_corner(x: Any, y: Any, width: Any, height: Any) -> list[float]:
    return [float(x), float(y), float(x) + float(width), float(y) + float(height)]
