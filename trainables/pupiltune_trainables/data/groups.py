"""Which video or patient each frame comes from."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from pupiltune_spaces.data import Source
from pupiltune_trainables.data import known
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.items import POOL, Frame, Item

_CASE = re.compile(r"(?i)(?<![a-z])(?:case|patient|pat|subject|video|vid|surgery)[-_ ]?\d+")
_ROBOFLOW = re.compile(r"(?i)(_(jpe?g|png|bmp|tiff?))?\.rf\.[0-9a-f]+$")
_NUMBERED = re.compile(
    r"(?i)(.+?)(?:[-_ .]+(?:(?:frame|slice|img|image|f|t)[-_ ]?)?\d+|[-_ ](?:left|right|od|os))"
)
_SAYS_NOTHING = re.compile(
    r"(?i)(?:(?:img|image|frame|photo|pic|picture|dsc|scan|slice|sample|train|val|valid|test|unlabell?ed)[-_ ]?)+"
)
_BY_NAME, _BY_FOLDER, _ALONE = "the file names", "the folders", "nowhere"


@lru_cache(maxsize=4096)
def key(group: str) -> str:
    """`case5013`, `case_5013` and `Case 05013` are one group."""
    words = [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", group.casefold())]
    plain = " ".join(words) or group
    return known.GROUP_SPELLINGS.get(plain, plain)


def capture(pattern: str, item: Item) -> str | None:
    """The pattern's first group, in the stem, else in the file's name, else in its path."""
    for text in (item.stem, item.file.rpartition("/")[2], item.file):
        if (found := re.search(pattern, text)) and found[1]:
            return found[1]
    return None


def assign(frames: Sequence[Frame], source: Source, findings: Findings) -> list[Frame]:
    """Sets the group and alias of one source's frames. Returns those that are a group by themselves."""
    depth = _folder_depth({frame.item.place for frame in frames if frame.item.split != POOL})
    pool_depth = _folder_depth({frame.item.place for frame in frames if frame.item.split == POOL})
    prefixes = {_prefix(frame.item.stem) for frame in frames if frame.item.split != POOL}
    # One word before every number, as in BloodImage_001, names the dataset and not a video.
    title = prefixes.pop() if len(prefixes) == 1 else None
    title = None if re.search(r"\d", title or "") else title
    alone, examples, rules = [], {}, Counter[str]()
    for frame in frames:
        item = frame.item
        if source.group and (captured := capture(source.group, item)):
            frame.group, rule = captured, f"data.group '{source.group}'"
        elif item.group:
            frame.group, rule = item.group, "the manifest"
        else:
            if source.group and not item.video:
                findings.problem(f"data.group '{source.group}' must match every image. Widen it.", item.path)
            frame.group, frame.alias, rule = _guess(item, pool_depth if item.split == POOL else depth, title)
        if rule == _ALONE:
            alone.append(frame)
        rules[rule] += 1
        examples.setdefault(rule, f"{item.file} is in {frame.group}")
    for rule, _ in rules.most_common():
        if rule == _ALONE:
            findings.note(
                f"Groups: no video or patient shows in {rules[rule]:,} names, so each image is its own group "
                f"({examples[rule]}). If some belong together, set data.group, or they may leak across splits."
            )
        else:
            findings.note(f"Groups come from {rule}: {examples[rule]}.")
    return alone


def _guess(item: Item, depth: int | None, title: str | None) -> tuple[str, str | None, str]:
    """Group, alias and rule."""
    name = _ROBOFLOW.sub("", item.stem)
    in_name = _case(name)
    if in_folder := _case("/".join(item.place)):
        return in_folder, (in_name or name) if item.video else None, _BY_FOLDER
    folder = item.place[-1] if item.place and item.split == POOL else None
    if item.video:
        return in_name or name, folder, _BY_NAME
    if depth is not None and len(item.place) > depth:
        return item.place[depth], in_name or (_prefix(name) if item.split == POOL else None), _BY_FOLDER
    if group := in_name or (prefix if (prefix := _prefix(name)) != title else None):
        return group, folder, _BY_NAME
    if name != item.stem:  # augmented copies keep the name of their original
        return name, folder, _BY_NAME
    return (folder, None, _BY_FOLDER) if folder else (name, None, _ALONE)


def _case(name: str) -> str | None:
    return found[0] if (found := _CASE.search(name)) else None


def _prefix(stem: str) -> str | None:
    found = _NUMBERED.fullmatch(_ROBOFLOW.sub("", stem))
    return found[1] if found and not _SAYS_NOTHING.fullmatch(found[1]) else None


def _folder_depth(places: set[tuple[str, ...]]) -> int | None:
    """The outermost level at which the folders differ."""
    places = places - {()}
    for depth in range(max(map(len, places), default=0)):
        if len({place[depth : depth + 1] for place in places}) > 1:
            return depth
    return None
