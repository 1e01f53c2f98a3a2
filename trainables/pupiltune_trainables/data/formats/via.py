"""VGG Image Annotator 1 and 2: exported JSON, exported CSV, and saved projects."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pupiltune_trainables.data.findings import Problem, some
from pupiltune_trainables.data.formats import shapes
from pupiltune_trainables.data.formats.reading import read_table, reading
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import Canvas, Layer

KIND = "VGG Image Annotator exports"
UNNAMED = "unnamed"
_CLASS_ATTRIBUTES = {"class", "label", "category", "type", "name"}


def recognises(content: Any) -> bool:
    files = _files(content) if isinstance(content, dict | list) else []
    return any(isinstance(file, dict) and {"filename", "regions"} <= file.keys() for file in files)


def _files(content: dict[str, Any] | list[Any]) -> list[Any]:
    return _values(content.get("_via_img_metadata", content) if isinstance(content, dict) else content)


def _values(regions: Any) -> list[Any]:
    """Version 1 keeps in an object what version 2 keeps in a list."""
    return (
        list(regions.values()) if isinstance(regions, dict) else regions if isinstance(regions, list) else []
    )


def from_csv(path: str) -> list[dict[str, Any]]:
    """The JSON export's content; empty if the file is some other table."""
    files: dict[str, dict[str, Any]] = {}
    for line, row in read_table(path, {"region_shape_attributes"}):
        with reading(f"{path}, line {line}", KIND):
            file = files.setdefault(row["filename"], {"filename": row["filename"], "regions": []})
            if shape := json.loads(row["region_shape_attributes"] or "{}"):
                attributes = json.loads(row["region_attributes"] or "{}")
                file["regions"].append({"shape_attributes": shape, "region_attributes": attributes})
    return list(files.values())


def labels(content: Any, path: str, attribute: str | None, *, boxes: bool) -> Iterator[tuple[str, Label]]:
    """Each image's name as written, with its label."""
    with reading(path, KIND):
        files = [(str(file["filename"]), _values(file["regions"])) for file in _files(content)]
        used = {key for _, regions in files for region in regions for key in region["region_attributes"]}
        attribute = _class_attribute(used, attribute, path)
        for name, regions in files:
            entry = [(_title(region, attribute), region["shape_attributes"]) for region in regions]
            yield name, Label(path, read_boxes if boxes else read, drawn=True, entry=entry)


def _class_attribute(used: set[str], chosen: str | None, path: str) -> str | None:
    if chosen in used or not used:
        return chosen
    likely = used if len(used) == 1 else {key for key in used if key.casefold() in _CLASS_ATTRIBUTES}
    if chosen or len(likely) != 1:
        rule = "Set data.attribute to the region attribute that holds the class."
        raise Problem(rule, f"{path} has {some(sorted(used), 10)}")
    return next(iter(likely))


def _title(region: dict[str, Any], attribute: str | None) -> str:
    value = region["region_attributes"].get(attribute, "")
    if isinstance(value, dict):  # check boxes
        value = " + ".join(sorted(option for option, ticked in value.items() if ticked))
    return str(value).strip() or UNNAMED


def read(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(f"{label.path}, at {canvas.image}", KIND):
        return [canvas.shape_layer(title, _inside(shape, canvas)) for title, shape in label.entry]


def read_boxes(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(f"{label.path}, at {canvas.image}", KIND):
        return [canvas.box_layer(title, _corners(shape)) for title, shape in label.entry]


def has_only_rectangles(labels: Iterable[Label]) -> bool:
    return {shape.get("name") for label in labels for _, shape in label.entry} == {"rect"}


def _corners(shape: dict[str, Any]) -> list[float]:
    match shape["name"]:
        case "polygon" | "polyline":
            return shapes.around(list(zip(shape["all_points_x"], shape["all_points_y"], strict=True)))
        case "rect":
            return shapes.from_corner(shape["x"], shape["y"], shape["width"], shape["height"])
        case "circle" | "ellipse" | "point":
            x, y, angle = float(shape["cx"]), float(shape["cy"]), float(shape.get("theta", 0))
            rx, ry = (float(shape.get(key, shape.get("r", 0))) for key in ("rx", "ry"))
            across, down = np.hypot(np.cos(angle) * np.array([rx, ry]), np.sin(angle) * np.array([ry, rx]))
            return [x - across, y - down, x + across, y + down]
        case other:
            raise ValueError(f"it holds a shape of the unknown type {other}")


def _inside(shape: dict[str, Any], canvas: Canvas) -> np.ndarray | None:
    match shape["name"]:
        case "polygon" | "polyline":
            corners = list(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
            closed = shape["name"] == "polygon" or corners[:1] == corners[-1:]
            return shapes.polygon(canvas, corners) if closed else None
        case "rect":
            x, y, width, height = (float(shape[key]) for key in ("x", "y", "width", "height"))
            return (
                shapes.box(canvas, x, y, x + width - 1, y + height - 1) if min(width, height) >= 1 else None
            )
        case "circle":
            return shapes.ellipse(canvas, shape["cx"], shape["cy"], shape["r"], shape["r"], 0)
        case "ellipse":
            angle = shape.get("theta", 0)
            return shapes.ellipse(canvas, shape["cx"], shape["cy"], shape["rx"], shape["ry"], angle)
        case "point":
            return None
        case other:
            raise ValueError(f"it holds a shape of the unknown type {other}")
