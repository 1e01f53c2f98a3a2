"""A class for the whole image, or for each half of it: from the image's folder, or from a manifest's cells."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from pupiltune_spaces.data import Source
from pupiltune_trainables.data.census import fold
from pupiltune_trainables.data.formats import folders
from pupiltune_trainables.data.items import HALVES, POOL, Item, Label
from pupiltune_trainables.data.layers import Canvas, Layer


def label(path: str, *titles: str) -> Label | None:
    """One title, or one for each half. An empty one labels nothing."""
    return Label(path, read, drawn=True, titles=titles) if any(titles) else None


def read(label: Label, canvas: Canvas) -> list[Layer]:
    return [Layer(label.titles[0], np.empty(0, np.uint32))]


def from_folders(items: Collection[Item], source: Source) -> list[str]:
    """Labels the images that lie in class folders, and returns the classes' titles.

    A class folder is one that the settings name, or else the outermost in which the images differ.
    """
    for item in items:  # `test2/` beside `train/` is no class
        item.place = tuple(
            part for part in item.place if not item.split or folders.split_in(part) != item.split
        )
    filed = [item for item in items if item.split != POOL and not item.video]
    named, places = {*map(fold, _named(source))}, {item.place for item in filed}
    depths = [depth for place in places for depth, part in enumerate(place) if fold(part) in named]
    depth = min(depths) if depths else folders.first_difference(places)
    titles = set()
    for item in filed:
        if depth is not None and len(item.place) > depth:
            titles.add(title := item.place[depth])
            item.label, item.class_folder = label(item.path, title), title
            item.place = item.place[:depth] + item.place[depth + 1 :]
    return sorted(titles)


def _named(source: Source) -> Iterator[str]:
    for names in (source.classes, source.mapping):
        yield from names if isinstance(names, list | dict) else ()


def halved(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if item.video:
            yield item
            continue
        titles = item.label.titles if item.label else ("",)
        for half, title in zip(HALVES, (titles[0], titles[-1]), strict=True):
            yield replace(item, half=half, label=item.label and label(item.label.path, title))
