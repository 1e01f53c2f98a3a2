"""COCO instances: boxes, polygons, and run lengths as numbers or as text. CatInstSeg is one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from pupiltune_trainables.data.findings import Problem
from pupiltune_trainables.data.formats import shapes
from pupiltune_trainables.data.formats.reading import optional, reading
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import Canvas, Layer

KIND = "COCO annotations"
BOXES = (
    "Segmentation needs masks or outlines, and a box is not a mask. To detect boxes, set data.task=detection. "
    "To use only the images, list the folder in data.sources with `split: unlabeled`."
)


def recognises(content: Any) -> bool:
    return isinstance(content, dict) and {"images", "annotations", "categories"} <= content.keys()


def titles(content: dict[str, Any]) -> dict[str, str]:
    """By category id, in the order of the ids."""
    ordered = sorted(content["categories"], key=lambda category: str(category["id"]).zfill(20))
    return {str(category["id"]): str(category["name"] or "") for category in ordered}


def class_titles(content: dict[str, Any]) -> dict[str, str]:
    """Without the first category of Roboflow's exports, which is only the others' parent."""
    listed = list(titles(content).items())
    parents = {c.get("supercategory") for c in content["categories"] if c.get("supercategory") != c["name"]}
    used = {str(shape["category_id"]) for shape in content["annotations"]}
    return dict(listed[1:] if listed and listed[0][1] in parents and listed[0][0] not in used else listed)


def labels(content: dict[str, Any], path: str, *, boxes: bool) -> Iterator[tuple[str, Label]]:
    """Each image's name as written, with its label."""
    with reading(path, KIND):
        names, images = titles(content), {str(image["id"]): image for image in content["images"]}
        if len(images) < len(content["images"]):
            raise ValueError("two of its images have the same id")
        drawn = defaultdict(list)
        for shape in content["annotations"]:
            for key, listed in (("image_id", images), ("category_id", names)):
                if str(shape[key]) not in listed:
                    raise ValueError(
                        f"annotation {shape.get('id')} has {key} {shape[key]}, which is not listed"
                    )
            if not (boxes or shape.get("segmentation")):
                raise Problem(BOXES, f"annotation {shape.get('id')} in {path} has no outline")
            if not (boxes and is_crowd(shape)):
                part = (
                    {key: shape.get(key) for key in ("bbox", "segmentation")}
                    if boxes
                    else shape["segmentation"]
                )
                drawn[str(shape["image_id"])].append((names[str(shape["category_id"])], part))
        for key, image in images.items():
            entry = (image.get("height"), image.get("width"), drawn[key])
            yield str(image["file_name"]), Label(path, read_boxes if boxes else read, drawn=True, entry=entry)


def is_crowd(shape: dict[str, Any]) -> bool:
    return shape.get("iscrowd") in (1, "1")


def read(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(f"{label.path}, at {canvas.image}", KIND):
        drawn = _drawn(label, canvas)
        return [canvas.shape_layer(title, _inside(shape, canvas, label.path)) for title, shape in drawn]


def read_boxes(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(f"{label.path}, at {canvas.image}", KIND):
        drawn = _drawn(label, canvas)
        return [canvas.box_layer(title, _corners(shape, canvas, label.path)) for title, shape in drawn]


def size(label: Label) -> tuple[int, int] | None:
    height, width, _ = label.entry
    return (int(height), int(width)) if height and width else None


def _drawn(label: Label, canvas: Canvas) -> list[tuple[str, Any]]:
    height, width, drawn = label.entry
    canvas.check_size(int(height or canvas.height), int(width or canvas.width), label.path)
    return drawn


def _corners(shape: dict[str, Any], canvas: Canvas, path: str) -> list[float]:
    box, outline = shape["bbox"], shape["segmentation"]
    if box and len(box) == 4 and (any(box) or not outline):
        return shapes.from_corner(*box)
    if not outline:
        raise ValueError(f"an annotation has no outline, and its bbox {box} is not [x, y, width, height]")
    if isinstance(outline, dict):
        return shapes.around_pixels(_inside(outline, canvas, path))
    return shapes.around(np.hstack(outline))


def _inside(shape: Any, canvas: Canvas, path: str) -> np.ndarray | None:
    if not isinstance(shape, dict):
        rings = [shapes.outline(ring) for ring in (shape if isinstance(shape[0], list) else [shape])]
        if not (polygons := [ring.ravel().tolist() for ring in rings if len(ring) >= 3]):
            return None
        tools = optional("pycocotools.mask", "coco", path)
        shape = tools.merge(tools.frPyObjects(polygons, canvas.height, canvas.width))
    canvas.check_size(shape["size"][0], shape["size"][1], path)
    # Decoded here because pycocotools trusts the lengths, and returns stray memory when they fall short.
    counts = shape["counts"]
    lengths = counts if isinstance(counts, list) else _lengths(counts)
    if min(lengths) < 0 or sum(lengths) != canvas.height * canvas.width:
        raise ValueError("its run lengths do not add up to the image")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(canvas.width, canvas.height).T


def _lengths(text: str | bytes) -> list[int]:
    """Signed numbers in groups of five bits; from the fourth on, each is relative to the last but one."""
    lengths: list[int] = []
    number = shift = 0
    for character in text.encode() if isinstance(text, str) else text:
        bits = character - 48
        if not 0 <= bits < 64 or shift > 32:
            raise ValueError("its run lengths are not in COCO's encoding")
        number |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            number -= (1 << shift) if bits & 16 else 0
            lengths.append(number + (lengths[-2] if len(lengths) > 2 else 0))
            number = shift = 0
    return lengths
