"""From a frame's packed layers to the label that the index keeps: runs of pixels, boxes, or a class."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data import classes, titles
from pupiltune_trainables.data.census import Census
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.items import Frame, Label
from pupiltune_trainables.data.layers import BOX, RUN, Layer
from pupiltune_trainables.data.scan import Scan

ENTRIES: dict[str, np.dtype] = {"segmentation": RUN, "detection": BOX, "classification": np.dtype(np.uint8)}
_SLACK = 1  # pixels that rounding, or counting from 1, may put a box over the edge
_NO_AREA, _OUTSIDE, _CUT = (
    "Left out, since they have no area",
    "Left out, since they lie outside the image",
    "Cut back to the image's edge",
)


class Finished(NamedTuple):
    entries: np.ndarray  # of the task's type in ENTRIES
    amounts: np.ndarray  # of each class: pixels, boxes or images


class Labeler(Protocol):
    """Finishes one source's labels."""

    def finish(self, label: Label, layers: list[Layer], height: int, width: int) -> Finished: ...

    def report(self, findings: Findings) -> None: ...


def resolve(
    frames: list[Frame],
    scans: Sequence[Scan],
    censuses: Sequence[Census],
    settings: DataSettings,
    findings: Findings,
) -> tuple[list[str], Sequence[Labeler]]:
    """The classes, and a labeler for each source. An image whose class is left out becomes unlabelled."""
    for census in censuses:
        _refuse_signs(census, findings)
    if settings.task == "segmentation":
        names, painters = classes.resolve(scans, censuses, settings, findings)
        return names, [_Masks(painter, len(names)) for painter in painters]
    names, ids = titles.resolve(scans, censuses, settings, findings)
    if settings.task == "detection":
        return names, [_Boxes(own, len(names)) for own in ids]
    for frame in frames:
        frame.labeled = bool(frame.item.label and frame.item.label.titles[0] in ids[frame.source])
    return names, [_Classes(own, len(names)) for own in ids]


def _refuse_signs(census: Census, findings: Findings) -> None:
    """Names are compared without their hyphens, which would merge -1 into 1."""
    for mark in census.frames:
        if re.fullmatch(r"-\d+", mark.name) and mark._replace(name=mark.name[1:]) in census.frames:
            rule = (
                "Labels cannot differ by a minus sign alone. Leave a manifest's cell empty for an unlabelled "
                "image, and else write another number or a name."
            )
            findings.problem(
                rule, f"{census.example[mark]} has {mark.name}, and {mark.name[1:]} is in use too"
            )


class _Masks:
    def __init__(self, painter: classes.Painter, total: int) -> None:
        self._painter, self._total = painter, total

    def finish(self, label: Label, layers: list[Layer], height: int, width: int) -> Finished:
        runs = self._painter.runs(layers, label.drawn, height * width)
        return Finished(runs, np.bincount(runs["value"], runs["length"], self._total)[: self._total])

    def report(self, findings: Findings) -> None:
        self._painter.report(findings)


class _Boxes:
    def __init__(self, ids: titles.Ids, total: int) -> None:
        self._ids, self._total = ids, total
        self._faults: dict[str, list[str]] = defaultdict(list)
        self._furthest = 0.0, ""  # of all corners, and its file

    def finish(self, label: Label, layers: list[Layer], height: int, width: int) -> Finished:
        kept = []
        for layer in (layer for layer in layers if layer.name in self._ids):
            drawn = layer.edges.view(np.float32)
            inside = drawn.clip(0, [width, height] * 2)
            where = f"{layer.name} in {label.path}"
            self._furthest = max(self._furthest, (float(drawn.max()), label.path))
            if (drawn[2:] <= drawn[:2]).any():
                self._faults[_NO_AREA].append(where)
            elif (inside[2:] <= inside[:2]).any():
                self._faults[_OUTSIDE].append(where)
            else:
                self._faults[_CUT] += [where] if np.abs(inside - drawn).max() > _SLACK else []
                kept.append((inside, self._ids[layer.name]))
        boxes = np.array(kept, BOX)
        return Finished(boxes, np.bincount(boxes["class"], minlength=self._total))

    def report(self, findings: Findings) -> None:
        if 0 < self._furthest[0] <= 1 + _SLACK:
            rule = "Boxes must be in pixels; only YOLO text holds shares of the sides. Export them again."
            findings.problem(
                rule, f"no box reaches further than {self._furthest[0]:.3g}, in {self._furthest[1]}"
            )
        for fault, cases in self._faults.items():
            if cases:
                findings.warn(f"{fault}: {count(len(cases), 'box')}: {some(cases)}.")


class _Classes:
    def __init__(self, ids: titles.Ids, total: int) -> None:
        self._ids, self._total = ids, total

    def finish(self, label: Label, layers: list[Layer], height: int, width: int) -> Finished:
        number = np.array([self._ids[label.titles[0]]])
        return Finished(number.astype(np.uint8), np.bincount(number, minlength=self._total))

    def report(self, findings: Findings) -> None:
        pass
