"""The mask values and shape titles that a source uses, and the ways a user may spell each."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pupiltune_trainables.data.items import Label


class Mark(NamedTuple):
    """A layer's name, and whether it is a shape's title."""

    name: str
    drawn: bool

    def __str__(self) -> str:
        index, _, colour = self.name.partition("#")
        if self.drawn:
            return f"title '{self.name}'"
        return f"value {index}" + (f" (#{colour})" if colour else "") if index else f"colour {self.name}"


def fold(name: str) -> str:
    """`Slit Knife`, `slit_knife` and `slit-knife` are one name."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def distinct(names: Iterable[str]) -> list[str]:
    spelled: dict[str, str] = {}
    for name in names:
        spelled.setdefault(fold(name), name)
    return list(spelled.values())


class Census:
    def __init__(self) -> None:
        self.frames: Counter[Mark] = Counter()
        self.pixels: Counter[Mark] = Counter()
        self.example: dict[Mark, str] = {}
        self.stem = ""

    def add(self, stem: str, label: Label, areas: dict[str, int]) -> None:
        self.stem = self.stem or stem
        for name, area in areas.items():
            self.frames[mark := Mark(name, label.drawn)] += 1
            self.pixels[mark] += area
            self.example.setdefault(mark, label.path)

    @property
    def titles(self) -> list[str]:
        return [mark.name for mark in self.frames if mark.drawn]

    @property
    def palette(self) -> list[tuple[Mark, str, str]]:
        """Each palette entry with its index and colour."""
        entries = [(mark, *mark.name.partition("#")[::2]) for mark in self.frames if not mark.drawn]
        return [(mark, index, colour) for mark, index, colour in entries if index and colour]

    def likely_titles(self, marks: list[Mark], declared: list[str]) -> list[str]:
        """The titles of `marks` in class order, but for a rare one that looks like a common one mistyped."""
        uses: Counter[str] = Counter()
        for mark in marks:
            uses[fold(mark.name)] += self.frames[mark]
        ranks = {fold(title): rank for rank, title in reversed(list(enumerate(declared)))}
        titles = distinct(mark.name for mark in sorted(marks, key=lambda mark: -self.frames[mark]))
        return [
            title
            for title in sorted(titles, key=lambda title: (ranks.get(fold(title), len(ranks)), fold(title)))
            if fold(title) in ranks
            or not difflib.get_close_matches(
                fold(title), [t for t in uses if uses[t] >= 5 * uses[fold(title)]], 1, 0.88
            )
        ]

    def spellings(self) -> dict[Mark, list[str]]:
        """The keys under which to look each mark up, the most telling first. A mask's value comes last."""
        colours = {colour for _, _, colour in self.palette}
        greys = {int(colour[:2], 16) for colour in colours if colour == colour[:2] * 3}
        # PNG optimisers turn grey masks into palettes, and number the entries as they please.
        squeezed = len(greys) == len(colours) > 1 and (greys == {0, 255} or max(greys) < 64)
        spellings = {mark: [fold(mark.name)] for mark in self.frames}
        for mark in spellings:
            if not mark.drawn and mark.name.isdecimal() and int(mark.name) < 256:
                spellings[mark].insert(0, "#" + f"{int(mark.name):02x}" * 3)
        for mark, index, colour in self.palette:
            spellings[mark] = [f"#{colour}", str(int(colour[:2], 16)) if squeezed else index]
        return spellings
