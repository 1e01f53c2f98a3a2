"""What the formats hand to the pack, and what the pack hands to the index."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pupiltune_trainables.data.layers import Canvas, Layer

TRAIN, VAL, TEST = SPLITS = ("train", "val", "test")
POOL = "unlabeled"  # an item's split in a folder of unlabelled frames; they are packed as training frames
KEPT_OUT = "kept-out"  # an unlabelled frame of a validation or test group
HALVES = ("left", "right")


class Label(NamedTuple):
    """Where a label lies, and the function that reads it once the image's size is known."""

    path: str
    read: Callable[["Label", Canvas], list[Layer]]
    drawn: bool = False  # shapes with titles, and not a mask of values
    entry: Any = None  # this image's part of a file that labels many
    titles: tuple[str, ...] = ()  # what its own file does not hold: the image's class, or YOLO's class names


@dataclass(slots=True)
class Item:
    """An image or a video, as found."""

    root: str
    file: str  # from the root, with forward slashes; absolute if a manifest points elsewhere
    place: tuple[str, ...] = ()  # its folders, without those that only name a split or a kind of file
    split: str | None = None
    label: Label | None = None
    group: str | None = None
    tags: dict[str, str] | None = None
    video: bool = False
    half: str | None = None  # one of HALVES
    class_folder: str | None = None  # taken out of its place

    @property
    def path(self) -> str:
        return self.file if self.file.startswith("/") else f"{self.root}/{self.file}"

    @property
    def stem(self) -> str:
        return stem(self.file)


@dataclass(slots=True)
class Frame:
    """A packed picture. The steps of the index fill in the later fields."""

    item: Item
    source: int
    shard: int
    slot: int
    name: str
    labeled: bool
    split: str | None
    group: str = ""
    grouped_by: str = ""  # where the group comes from
    alias: str | None = None  # a second name of its video or patient, where folder and file give one each


def stem(file: str) -> str:
    name = file.rpartition("/")[2]
    return name[: -len(ending(name))] if "." in name else name


def half_name(file: str, half: str | None) -> str:
    """`a/b.png` has the halves `a/b_left_half.png` and `a/b_right_half.png`."""
    cut = len(file) - len(ending(file))
    return f"{file[:cut]}_{half}_half{file[cut:]}" if half else file


def ending(file: str) -> str:
    """In lower case, with its dot."""
    name = file.rpartition("/")[2].lower()
    if name.endswith(".nii.gz"):
        return ".nii.gz"
    return name[name.rindex(".") :] if "." in name else ""
