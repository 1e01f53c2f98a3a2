"""Supervisely projects: `img/NAME.png` beside `ann/NAME.png.json`. Cataract-1K is one."""

import base64
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.formats import images, shapes
from pupiltune_trainables.data.formats.reading import read_json, reading
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import Canvas, Layer

KIND = "Supervisely annotations"


def read(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(label.path, KIND):
        return [canvas.shape_layer(*drawn) for drawn in _drawn(label, canvas)]


def read_boxes(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(label.path, KIND):
        return [
            canvas.box_layer(title, shapes.around_pixels(inside)) for title, inside in _drawn(label, canvas)
        ]


def size(label: Label) -> tuple[int, int]:
    given = read_json(label.path)["size"]
    return int(given["height"]), int(given["width"])


def _drawn(label: Label, canvas: Canvas) -> Iterator[tuple[str, np.ndarray | None]]:
    content = read_json(label.path)
    canvas.check_size(int(content["size"]["height"]), int(content["size"]["width"]), label.path)
    return ((shape["classTitle"], _inside(shape, canvas)) for shape in content["objects"])


def _inside(shape: dict[str, Any], canvas: Canvas) -> np.ndarray | None:
    match shape.get("geometryType") or ("bitmap" if shape.get("bitmap") else "polygon"):
        case "polygon":
            return shapes.polygon(canvas, shape["points"]["exterior"], shape["points"].get("interior") or [])
        case "rectangle":
            return shapes.box(canvas, *shapes.outline(shape["points"]["exterior"]).ravel())
        case "bitmap":
            return _bitmap(shape["bitmap"], canvas)
        case "point" | "line" | "graph":
            return None
        case other:
            raise ValueError(f"it holds a shape of type {other}; draw polygons, rectangles or bitmaps")


def _bitmap(bitmap: dict[str, Any], canvas: Canvas) -> np.ndarray:
    """A PNG of the shape's bounding box, usually compressed once more, in base64."""
    content = base64.b64decode(bitmap["data"])
    if not content.startswith(b"\x89PNG"):
        content = zlib.decompressobj().decompress(content, limits.PIXELS)
    image = images.open_header(content, canvas.image)
    patch = image.convert("RGBA").getchannel("A") if image.has_transparency_data else image.convert("L")
    left, top = (int(part) for part in bitmap["origin"])
    return np.asarray(patch.crop((-left, -top, canvas.width - left, canvas.height - top))) > 0
