"""Labels for other tools' predictions to be held against. They go through a dataset's index, without the pixels."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.dataset import open_scans
from pupiltune_trainables.data.decoding import UNSIZED
from pupiltune_trainables.data.findings import Findings, Problem, some
from pupiltune_trainables.data.formats import images, yolo
from pupiltune_trainables.data.items import SPLITS, TEST, VAL, ending, half_name, stem
from pupiltune_trainables.data.label_tree import LabelTree
from pupiltune_trainables.data.mirror import local_folder
from pupiltune_trainables.data.pack import plan
from pupiltune_trainables.data.scan import scan
from pupiltune_trainables.data.selection import select_frames


class References:
    """`held_out` has the rows of the test and validation splits. Labels without such splits are all `test`."""

    def __init__(self, settings: DataSettings) -> None:
        assert settings.path
        findings, path = Findings(), local_folder(settings.path)
        if settings.sources:
            findings.note(f"Only {settings.path} is read, and not data.sources.")
            settings = settings.model_copy(update={"sources": None})
        # A split that we draw keeps copies together, and finding those takes the pixels.
        drawn = bool(settings.resplit or settings.split_rule or settings.folds)
        self.scan = scan(
            settings, settings, findings, None if drawn else LabelTree(path, settings.task, findings)
        )
        if not drawn:
            splits = {item.split for item in self.scan.items if item.label}
            self.scan.items = [item for item in self.scan.items if item.label] or self.scan.items
            for item in self.scan.items if len(splits) == 1 or splits.isdisjoint((VAL, TEST)) else []:
                item.split = TEST
        shards = plan([self.scan], settings, pixels=drawn)
        self.settings = settings
        self.dataset = dataset = open_scans([self.scan], shards, settings, findings, progress=drawn)
        slots = dataset.layout[["shard", "slot"]].tolist()
        self.items = [shards[shard].item(slot) for shard, slot in slots]
        self.names: list[str] = dataset.frames["image"].to_pylist()
        if drawn:
            chosen = select_frames(dataset, settings, seed=0)
            self.held_out = {TEST: chosen.test, VAL: chosen.val}
        else:
            inside = {split: dataset.layout["split"] == SPLITS.index(split) for split in (TEST, VAL)}
            self.held_out = {
                split: np.flatnonzero(rows & dataset.layout["labeled"]) for split, rows in inside.items()
            }
        self._split = {row: split for split, rows in self.held_out.items() for row in rows.tolist()}
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, item in enumerate(self.items):
            for key in _tails(half_name(item.file, item.half)):
                self._rows[key].append(row)

    @property
    def scored(self) -> np.ndarray:
        return self.held_out[TEST] if len(self.held_out[TEST]) else self.held_out[VAL]

    def row_of(self, written: str, where: str) -> int | None:
        """The row of an image's name or path, with or without its ending. A name in several splits is the test's."""
        rows = self._named(written)
        for split in (TEST, VAL):
            if len(inside := [row for row in rows if self._split.get(row) == split]) > 1:
                fits = some([self.items[row].file for row in inside])
                raise Problem(
                    "A name must fit one image. Write it with its folder.",
                    f"{written} in {where} fits {fits}",
                )
            if inside:
                return inside[0]
        return rows[0] if rows else None

    def predicted_row(self, written: str, where: str, findings: Findings) -> int:
        if (row := self.row_of(written, where)) is None:
            rule = "Each prediction needs an image among the labels. Remove the others."
            halves = " A half is named as in scan1_left_half." * self.settings.halves
            raise Problem(rule + halves, f"{where} has {written or 'no name'}")
        if {self._split.get(other) for other in self._named(written)} >= {TEST, VAL}:
            findings.note(
                "Names that are in both the validation and the test split are read as the test's. "
                "For the other, write them with their folder."
            )
        return row

    def _named(self, written: str) -> list[int]:
        return next((self._rows[key] for key in _tails(written) if key in self._rows), [])

    def size(self, row: int) -> tuple[int, int] | None:
        """Height and width before any crop; None if neither the image nor its label is there to tell."""
        height, width = self.dataset.layout[["height", "width"]][row].tolist()
        if crop := self.settings.crop:
            height, width = height + crop.top + crop.bottom, width + crop.left + crop.right
        return None if (height, width) == UNSIZED else (height, width)

    def sides(self, row: int) -> list[int]:
        """What turns a box's shares of the image into its pixels."""
        return list((self.size(row) or UNSIZED)[::-1]) * 2

    def holds_shares(self, row: int) -> bool:
        label = self.items[row].label
        return bool(label and label.read is yolo.read_boxes)

    def has_image(self, row: int) -> bool:
        return os.path.isfile(self.items[row].path)  # noqa: PTH113


def _tails(path: str) -> Iterator[str]:
    """`a/b/c.png` gives `a/b/c`, `b/c` and `c`. Spreadsheets and COCO's ids drop a number's leading zeros."""
    *parts, name = unicodedata.normalize("NFC", path.strip()).casefold().replace("\\", "/").split("/")
    name = stem(name) if ending(name) in images.ENDINGS else name
    yield from ("/".join([*parts[start:], name]) for start in range(len(parts) + 1))
    if name.isdecimal() and name != (bare := name.lstrip("0") or "0"):
        yield bare
