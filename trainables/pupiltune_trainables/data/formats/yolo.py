"""YOLO: a text file for each image, with a class number and shares of the image's sides on each line."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pupiltune_spaces.files import read_yaml
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.formats.reading import read_lines, reading
from pupiltune_trainables.data.items import Item, Label, ending
from pupiltune_trainables.data.layers import Canvas, Layer
from pupiltune_trainables.data.tree import Tree

KIND = "YOLO text"
NAME_LISTS = {"classes.txt", "labels.txt", "predefined_classes.txt", "_darknet.labels"}
_FURTHEST = 2  # a share beyond this was meant as pixels


def recognises(path: str) -> bool:
    with reading(path, KIND):
        words = next((line.split() for _, line in read_lines(path)), [])
    return len(words) >= 5 and words[0].isdecimal()


def read_boxes(label: Label, canvas: Canvas) -> list[Layer]:
    sides = [canvas.width, canvas.height] * 2
    return [canvas.box_layer(title, shares * sides) for title, shares, _ in boxes(label.path, label.titles)]


def boxes(
    path: str, names: tuple[str, ...], *, scored: bool = False
) -> Iterator[tuple[str, np.ndarray, float]]:
    """Each line's title, its corners as shares, and its confidence. An outline gives the box around it."""
    form = "class x y width height" + (" confidence" if scored else "")
    with reading(path, KIND):
        lines = list(read_lines(path))
    for at, line in lines:
        with reading(f"{path}, line {at}", KIND):
            number, *numbers = map(float, line.split())
            confidence = numbers.pop() if scored and numbers else 1.0
            if len(numbers) < 4 or len(numbers) % 2 or not number.is_integer() or number < 0:
                raise ValueError(f"`{line:.60}` is not `{form}`")
            if names and number >= len(names):
                raise ValueError(f"it has class {number:.0f}, but only 0 to {len(names) - 1} have names")
            points = np.reshape(numbers, (-1, 2))
            if not (np.abs(points) <= _FURTHEST).all():
                raise ValueError(f"`{line:.60}` must hold shares of the image's sides, from 0 to 1")
            if len(points) == 2:
                corners = np.append(points[0] - points[1] / 2, points[0] + points[1] / 2)
            else:
                corners = np.append(points.min(0), points.max(0))
        yield names[int(number)] if names else f"{number:.0f}", corners, confidence


def may_name_classes(file: str) -> bool:
    return ending(file) in (".yaml", ".yml", ".names") or file.rpartition("/")[2].lower() in NAME_LISTS


def class_names(tree: Tree, findings: Findings) -> dict[str, tuple[str, ...]]:
    """By the file that lists them."""
    found = {}
    for file in filter(may_name_classes, tree.files):
        with findings.collecting(), reading(path := tree.path(file), "YOLO class names"):
            if ending(file) not in (".yaml", ".yml"):
                names: Any = [line for _, line in read_lines(path)]
            elif isinstance(names := read_yaml(Path(path)).get("names") or [], dict):
                numbered = {int(number): name for number, name in names.items()}
                names = [numbered.get(number) for number in range(max(numbered) + 1)]
            if names:
                found[file] = tuple(
                    str(number if name is None else name) for number, name in enumerate(names)
                )
    return found


def name_classes(items: Iterable[Item], lists: dict[str, tuple[str, ...]], tree: Tree) -> None:
    """Gives each text file the names that lie nearest to it: LabelImg writes a list into every folder."""
    for item in items:
        if lists and (label := item.label) and label.read is read_boxes:
            shared = {file: os.path.commonpath([tree.path(file), label.path]) for file in lists}
            nearest = max(lists, key=lambda file: (len(shared[file]), -file.count("/")))
            item.label = label._replace(titles=lists[nearest])
