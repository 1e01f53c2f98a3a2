"""From an item to the pixels and the record that the pack keeps of each of its frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import xxhash

from pupiltune_spaces.data import Crop
from pupiltune_trainables.data import limits
from pupiltune_trainables.data.findings import Problem
from pupiltune_trainables.data.fitting import THUMBNAIL, Fitting, cropped, half_of
from pupiltune_trainables.data.formats import images, label_files, video
from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.data.items import Item
from pupiltune_trainables.data.layers import Canvas
from pupiltune_trainables.data.tree import printable

RECORD = pa.schema(
    {
        "content": pa.uint64(),  # a hash of the file, or of a video frame's pixels
        "height": pa.int32(),  # after the crop
        "width": pa.int32(),
        "thumbnail": pa.binary(THUMBNAIL * THUMBNAIL),
        "colour": pa.binary(3),  # the mean red, green and blue
        "names": pa.list_(pa.string()),  # of the label's layers
        "edges": pa.list_(pa.binary()),
        "time": pa.float64(),  # of a video frame
        "sharpness": pa.float64(),
        "rule": pa.string(),  # of a problem
        "detail": pa.string(),
    }
)
UNSIZED = (1 << 16, 1 << 16)  # stands for the size of an image that is absent, and whose label gives none
Decoded = tuple[np.ndarray, dict[str, Any]]


def content_hash(content: bytes) -> int:
    return xxhash.xxh3_64_intdigest(content)


def _content(item: Item) -> bytes:
    with reading(item.path, "images"):
        return limits.read_bytes(item.path)


@dataclass(frozen=True)
class Decoder:
    """Holds every setting that changes what is packed, and no other."""

    fitting: Fitting
    crop: Crop | None
    threshold: int | None
    attribute: str | None
    video_seconds: float
    task: str
    pixels: bool  # false where only the labels are wanted

    def still(self, item: Item) -> Decoded:
        try:
            canvas, (pixels, record) = self._picture(item) if self.pixels else self._blank(item)
        except Problem as problem:
            return self._failed(problem)
        try:
            if item.label:
                layers = item.label.read(item.label, canvas)
                record["names"] = [printable(layer.name) for layer in layers]
                record["edges"] = [layer.edges.tobytes() for layer in layers]
        except Problem as problem:
            record |= {"rule": problem.rule, "detail": printable(problem.detail)}
        return pixels, record

    def video(self, item: Item, threads: int) -> Iterator[Decoded]:
        try:
            for time, frame in video.sample(item.path, self.video_seconds, threads):
                canvas = self._canvas(item, *frame.shape[:2])
                pixels, record = self._fit(frame, canvas)
                content, sharpness = xxhash.xxh3_64_intdigest(frame.data), video.sharpness(frame[canvas.kept])
                yield pixels, record | {"content": content, "time": time, "sharpness": sharpness}
        except Problem as problem:
            yield self._failed(problem)

    def _picture(self, item: Item) -> tuple[Canvas, Decoded]:
        content = _content(item)
        picture = images.decode(content, item.path, self.fitting.least_side(cut=bool(self.crop or item.half)))
        canvas = self._canvas(item, picture.height, picture.width)
        pixels, record = self._fit(picture.pixels, canvas, item.half)
        return canvas, (pixels, record | {"content": content_hash(content)})

    def _blank(self, item: Item) -> tuple[Canvas, Decoded]:
        size = label_files.size_in(item.label) if item.label else None
        if not size and self.task == "detection" and Path(item.path).is_file():
            size = images.decode(_content(item), item.path, at_least=1)[1:]
        canvas = self._canvas(item, *(size or UNSIZED))
        height, width = canvas.kept_shape
        record = {
            "content": 0,
            "height": height,
            "width": width,
            "thumbnail": bytes(THUMBNAIL**2),
            "colour": bytes(3),
        }
        return canvas, (np.zeros((*self.fitting.shape, 3), np.uint8), record)

    def _canvas(self, item: Item, height: int, width: int) -> Canvas:
        rows, columns = cropped(self.crop, height, width, item.path)
        if item.half:
            columns = half_of(columns, item.half)
        return Canvas(item.file, height, width, (rows, columns), self.threshold)

    def _fit(self, pixels: np.ndarray, canvas: Canvas, half: str | None = None) -> Decoded:
        height, width = canvas.kept_shape
        pixels = pixels[canvas.kept] if self.crop or half else pixels
        fitted, thumbnail = self.fitting.image(
            cv2.flip(pixels, 1) if half == "right" else pixels, height, width
        )
        colour = bytes(map(round, cv2.mean(fitted[self.fitting.window(height, width)])[:3]))
        return fitted, {"height": height, "width": width, "thumbnail": thumbnail.tobytes(), "colour": colour}

    def _failed(self, problem: Problem) -> Decoded:
        record = {"thumbnail": bytes(THUMBNAIL**2), "rule": problem.rule, "detail": printable(problem.detail)}
        return np.zeros((*self.fitting.shape, 3), np.uint8), record
