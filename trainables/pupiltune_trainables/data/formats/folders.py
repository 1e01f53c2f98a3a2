"""What the names of folders and files say: the split, and whether a folder holds images or labels."""

import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.formats import video
from pupiltune_trainables.data.items import POOL, TEST, TRAIN, VAL, Item, ending, stem
from pupiltune_trainables.data.tree import Tree

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval", "evaluation"], VAL),
    **dict.fromkeys(["test", "testing", "holdout", "heldout"], TEST),
    **dict.fromkeys(["unlabeled", "unlabelled", "unannotated", "pool"], POOL),
}
_IMAGE_WORDS = re.compile(r"(jpeg)?images?|imgs?|frames|photos|videos")
_LABEL_WORDS = re.compile(
    r"(label|mask|ann|annot|annotation|seg|segmentation|gt|truth|groundtruth)s?|ground|segmentationclass"
)
_FILLER_WORDS = re.compile(r"set|data|dataset|split|class|labell?ed|20\d\d")
_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?i:(?:(?<=train)|(?<=val)|(?<=test))(?=set|data|annot))")


class Folder(NamedTuple):
    split: str | None
    holds: str | None  # "images" or "labels", where a name says so
    place: tuple[str, ...]


def _words(name: str) -> list[str]:
    """`TrainImages`, `train_images` and `testset` each have two."""
    return re.findall(r"[^\W\d_]+|\d+", _JOINT.sub(" ", name).lower())


def split_in(name: str) -> str | None:
    """The one split that a file name such as `fold0_train.csv` mentions."""
    splits = {SPLIT_WORDS[word] for word in _words(name) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


@lru_cache(maxsize=1024)
def read_folder(folder: str, label_folder: str | None = None) -> Folder:
    split, holds, place = None, None, []
    for part in filter(None, folder.split("/")):
        words = _words(part)
        splits = [SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS]
        of_images = [word for word in words if _IMAGE_WORDS.fullmatch(word)]
        of_labels = [word for word in words if _LABEL_WORDS.fullmatch(word)]
        filler = [word for word in words if _FILLER_WORDS.fullmatch(word)]
        telling = len(splits + of_images + of_labels)
        if part == label_folder or words[:1] in (["mask"], ["masks"]):
            holds, split = "labels", splits[0] if splits else split
        elif telling and telling + len(filler) == len(words):
            holds = "labels" if of_labels else "images" if of_images else holds
            # `test/unlabeled` is still test data, and `train/unlabeled` is the pool.
            split = splits[-1] if splits and not (splits[-1] == POOL and split in (VAL, TEST)) else split
        elif part.lower() not in ("labeled", "labelled"):
            place.append(part)
    return Folder(split, holds, tuple(place))


def holds(file: str, label_folder: str | None = None) -> str | None:
    return read_folder(file.rpartition("/")[0], label_folder).holds


def item_for(tree: Tree, file: str, label_folder: str | None = None) -> Item:
    folder = read_folder(file.rpartition("/")[0], label_folder)
    is_video = ending(file) in video.ENDINGS
    split = POOL if is_video and folder.split not in (VAL, TEST) else folder.split
    return Item(tree.root, file, folder.place, split, video=is_video)


def first_difference(places: set[tuple[str, ...]]) -> int | None:
    """The outermost level at which the folders differ."""
    places = places - {()}
    for depth in range(max(map(len, places), default=0)):
        if len({place[depth : depth + 1] for place in places}) > 1:
            return depth
    return None


def split_of_list(file: str) -> str | None:
    """The split whose images a text file such as `val.txt` or `val2017.txt` lists."""
    if ending(file) != ".txt" or re.search(r"(?i)imagesets/(?!main/)[^/]*/", file):
        return None
    return SPLIT_WORDS.get(re.sub(r"20\d\d$", "", stem(file).lower()))


def split_by_names(items: Collection[Item], findings: Findings) -> None:
    """Takes `eye_train/`, `test_external/` and `val_001.png` at their word, where there is training data too."""
    places = [set(place) for place in {item.place for item in items if item.label}]
    shared = set.intersection(*places) if len(places) > 1 else set().union(*places)
    named = []
    for item in (item for item in items if item.split is None):
        names = [*(part for part in reversed(item.place) if part not in shared), item.stem]
        named += [(item, name, split) for name in names if (split := split_in(name))][:1]
    splits = {split for _, _, split in named} | {item.split for item in items}
    if not named or TRAIN not in splits or splits.isdisjoint((VAL, TEST)):
        return
    spellings = Counter(
        split for _, split in {(name, split) for item, name, split in named if name in item.place}
    )
    for item, name, split in named:
        item.split = split
        if spellings[split] == 1 and not re.search(
            r"\d", name
        ):  # `test_anna` beside `test_bert` is a group too
            item.place = tuple(part for part in item.place if part != name)
    findings.note(f"Splits come from words in the names: {named[0][0].file} is in {named[0][2]}.")
