"""The study's classes, and each source's layers painted into labels that hold their ids."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pupiltune_spaces.data import MOST_CLASSES, DataSettings
from pupiltune_spaces.errors import suggest
from pupiltune_trainables.data import known, limits
from pupiltune_trainables.data.census import Census, Mark, distinct, fold
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.layers import IGNORE, RUN, Layer, paint
from pupiltune_trainables.data.legend import IGNORED, Legend, names_in
from pupiltune_trainables.data.scan import Scan


class Painter:
    """Paints one source's labels, and counts the shapes that leave no trace."""

    def __init__(self, ids: dict[Mark, int], order: list[str] | None) -> None:
        self._ids = ids
        if order:
            ranks = {fold(title): rank for rank, title in enumerate(order)}
            self._ranks = {mark.name: ranks.get(fold(mark.name), len(ranks)) for mark in ids}
        else:
            self._ranks = {title: rank for rank, title in enumerate(known.PAINTING_ORDER)}
        self._lost: Counter[tuple[str, str]] = Counter()

    def runs(self, layers: list[Layer], drawn: bool, pixels: int) -> np.ndarray:
        layers = self._in_order(layers) if drawn else layers
        top, lengths = paint([layer.edges for layer in layers], pixels)
        ids = np.array([*(self._ids.get(Mark(layer.name, drawn), 0) for layer in layers), 0], np.uint8)
        values = ids[top]
        if drawn:
            for number in set(range(len(layers))).difference(np.unique(top).tolist()):
                if ids[number] not in values:
                    self._lost[
                        "hidden under later shapes (data.order sets the order)", layers[number].name
                    ] += 1
        starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        runs = np.empty(len(starts), RUN)
        runs["value"], runs["length"] = values[starts], np.add.reduceat(lengths, starts)
        return runs

    def _in_order(self, layers: list[Layer]) -> list[Layer]:
        """Titles with a rank are sorted among themselves; the others keep their places in the file."""
        shown = []
        for layer in layers:
            if not len(layer.edges):
                self._lost["without area (points, lines, or outside the image)", layer.name] += 1
            elif self._ids.get(Mark(layer.name, True)) or fold(layer.name) == known.BACKGROUND:
                shown.append(layer)
            elif layer.name in known.STRAY_TITLES:
                self._lost["with Cataract-1K's stray titles", layer.name] += 1
        ranked = iter(sorted((s for s in shown if s.name in self._ranks), key=lambda s: self._ranks[s.name]))
        return [next(ranked) if layer.name in self._ranks else layer for layer in shown]

    def report(self, findings: Findings) -> None:
        for why in dict.fromkeys(why for why, _ in self._lost):
            titles = {title: cases for (reason, title), cases in self._lost.items() if reason == why}
            findings.note(f"Not in the masks: {count(sum(titles.values()), 'shape')} {why}: {some(titles)}.")


def resolve(
    scans: Sequence[Scan], censuses: Sequence[Census], settings: DataSettings, findings: Findings
) -> tuple[list[str], list[Painter]]:
    classes = names_in(settings.classes) if settings.classes and not settings.path else []
    legends: list[Legend | None] = []
    for scan, census in zip(scans, censuses, strict=True):
        legend = Legend(scan, census, classes, findings) if census.frames or scan.source.classes else None
        if legend and not (classes and settings.classes):
            classes = distinct([*(classes or legend.classes[:1]), *legend.classes[1:]])
        legends.append(legend)
    limits.check_classes(len(classes), findings)
    classes = classes[:MOST_CLASSES] or [known.BACKGROUND]
    return classes, [
        Painter(_ids(legend, scan, classes, findings) if legend else {}, scan.source.order)
        for scan, legend in zip(scans, legends, strict=True)
    ]


def _ids(legend: Legend, scan: Scan, classes: list[str], findings: Findings) -> dict[Mark, int]:
    by_name = {known.BACKGROUND: 0, fold(legend.classes[0]): 0, IGNORED: IGNORE}
    by_name |= {fold(name): number for number, name in enumerate(classes)}
    for mark, name in legend.meaning.items():
        if fold(name) not in by_name:
            rule = "Each source must use the study's classes. Give it a `mapping`, or add to data.classes."
            findings.problem(rule, f"{mark} of {scan.name} means {name}. {suggest(name, classes)}")
        elif (
            mark.drawn and fold(mark.name) == fold(classes[0]) and fold(name) not in (known.BACKGROUND, "bg")
        ):
            rule = "The first of data.classes is the background. Put `background` before the others."
            findings.problem(rule, f"{name} is first, and {scan.name} has shapes of it")
    lacking = [name for name in classes[1:] if fold(name) not in map(fold, legend.classes)]
    if lacking and legend.known and not scan.source.mapping:
        rule = "A source that lacks classes would teach them as background. Choose its `mapping` yourself."
        findings.problem(rule, f"{scan.name}, taken for {legend.known.title}, has no {some(lacking)}")
    return {mark: by_name[fold(name)] for mark, name in legend.meaning.items() if fold(name) in by_name}
