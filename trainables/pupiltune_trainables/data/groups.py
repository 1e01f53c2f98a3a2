"""Which video or patient each frame comes from."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pupiltune_trainables.data import known
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.formats import video
from pupiltune_trainables.data.formats.folders import SPLIT_WORDS, first_difference
from pupiltune_trainables.data.items import POOL, Frame, Item
from pupiltune_trainables.data.scan import Scan

CASE = re.compile(r"(?i)(?<![a-z])(?:case|patient|pat|subject|video|vid|surgery)[-_ ]?\d+")
ROBOFLOW = re.compile(r"(?i)(_(jpe?g|png|bmp|tiff?))?\.rf\.[0-9a-f]+$")
_NUMBERED = re.compile(
    r"(?i)(.+?)(?:[-_ .]+(?:(?:frame|slice|img|image|f|t)[-_ ]?)?\d+|[-_ ](?:left|right|od|os))"
)
_EYE = re.compile(r"(?i)(?:[-_ ]|(?<=\d))(?:left|right|od|os|l|r)(?=$|[-_ .])")
_SAYS_NOTHING = re.compile(
    r"(?i)(?:(?:img|image|frame|photo|pic|picture|dsc|scan|slice|sample"
    r"|train|val|valid|test|unlabell?ed)[-_ ]?)+"
)
_SPLIT_WORD = re.compile(rf"(?i)[-_ ]?(?<![a-z])(?:{'|'.join(SPLIT_WORDS)})(?![a-z])[-_ ]?")
_VIDEO_ENDING = re.compile(rf"(?i)(?<=.)[._](?:{'|'.join(end[1:] for end in sorted(video.ENDINGS))})$")
EACH_ALONE = "(.*)"
BY_NAME, BY_FOLDER, ALONE = "the file names", "the folders", "nowhere"


@lru_cache(maxsize=4096)
def key(group: str) -> str:
    """`case5013`, `case_5013` and `Case 05013` are one group. Frames are often named after `op.mp4`."""
    group = _VIDEO_ENDING.sub("", unicodedata.normalize("NFKC", group))
    words = [word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\W\d_]+", group.casefold())]
    plain = " ".join(words) or group
    return known.GROUP_SPELLINGS.get(plain, plain)


def hint(frame: Frame) -> str:
    """What the frame's video may be called in the pool, whatever rule gave the frame its group."""
    return _case(frame.item.stem) or _prefix(frame.item.stem) or frame.group


def capture(pattern: str, item: Item) -> str | None:
    """The pattern's first group, in the stem, else in the file's name, else in its path."""
    for text in (item.stem, item.file.rpartition("/")[2], item.file):
        if (found := re.search(pattern, text)) and found[1]:
            return found[1]
    return None


def volume(frame: Frame, pattern: str | None, findings: Findings) -> str | None:
    found = capture(pattern, frame.item) if pattern else None
    if pattern and frame.labeled and found is None:
        findings.problem(
            f"data.volume '{pattern}' must match every labelled image. Widen it.", frame.item.path
        )
    return found


def assign(frames: Sequence[Frame], scan: Scan, findings: Findings) -> np.ndarray:
    """Sets the group and alias of one source's frames. Returns which of them are a group by themselves."""
    pattern, guesser = scan.source.group, _Guesser(scan)
    examples = {}
    by_pattern = f"data.group '{pattern}'"
    for frame in frames:
        item = frame.item
        if pattern and (captured := capture(pattern, item)):
            frame.group, rule = captured, by_pattern
        elif item.group:
            frame.group, rule = item.group, "the manifest"
        else:
            if pattern and not item.video:
                findings.problem(f"{by_pattern} must match every image. Widen it.", item.path)
            frame.group, frame.alias, rule = guesser.guess(item)
        frame.grouped_by = rule
        if rule not in examples:
            examples[rule] = f"{item.file} is in {frame.group}"
    for rule, cases in Counter(frame.grouped_by for frame in frames).most_common():
        if rule == ALONE:
            findings.note(
                f"No video or patient shows in {count(cases, 'name')}, so each is a group of its own: "
                f"{examples[rule]}. If some belong together, set data.group."
            )
        else:
            findings.note(f"Groups come from {rule}: {examples[rule]}.")
    if pattern == EACH_ALONE:
        return np.array([not frame.item.video for frame in frames], bool)
    return np.array([frame.grouped_by == ALONE for frame in frames], bool)


class _Guesser:
    """The default rule. What all of a source's names or folders share says nothing of any one frame."""

    def __init__(self, scan: Scan) -> None:
        items = [item for item in scan.items if item.half != "right"]
        self._by_eye = scan.task != "segmentation"
        self._shared = first_difference({item.place for item in items}) or 0
        self._depth = first_difference({item.place for item in items if item.split != POOL})
        self._pool_depth = first_difference({item.place for item in items if item.split == POOL})
        stems = [item.stem for item in items if item.split != POOL]
        self._titles = _title(stems)
        if scan.task == "classification":  # as in normal/NL_001 beside cataract/cataract_001
            by_class = defaultdict(list)
            for item in items:
                if item.label:
                    by_class[item.label.titles].append(item.stem)
            self._titles.update(
                *(_title([s for s in own if not _EYE.search(s)]) for own in by_class.values())
            )
        self._names_repeat = len(set(stems)) < len(stems)

    def guess(self, item: Item) -> tuple[str, str | None, str]:
        """Group, alias and rule."""
        name, pooled = ROBOFLOW.sub("", item.stem), item.split == POOL
        in_name, depth = _case(name), self._pool_depth if pooled else self._depth
        if in_folder := _case("/".join(item.place[self._shared :])):
            return in_folder, (in_name or name) if item.video else None, BY_FOLDER
        folder = item.place[-1] if item.place and pooled else None
        if item.video:
            return in_name or name, folder, BY_NAME
        if depth is not None and len(item.place) > depth:
            # Folders may be batches that share a video, unless the names start again in each.
            prefix = _prefix(name)
            telling = pooled or (not self._names_repeat and re.search(r"\d", prefix or ""))
            return item.place[depth], in_name or (prefix if telling else None), BY_FOLDER
        if self._by_eye and not in_name and (patient := _patient(name)):
            return patient, folder, BY_NAME
        if group := in_name or (prefix if (prefix := _prefix(name)) not in self._titles else None):
            return group, folder, BY_NAME
        if name != item.stem:  # augmented copies keep the name of their original
            return name, folder, BY_NAME
        return (folder, None, BY_FOLDER) if folder else (name, None, ALONE)


def _title(stems: list[str]) -> set[str]:
    """The word before the numbers, if all share one: as in BloodImage_001 and eye_val_001."""
    prefixes = set(filter(None, map(_prefix, stems)))
    words = {_SPLIT_WORD.sub("", prefix) for prefix in prefixes}
    return prefixes if len(words) == 1 and not re.search(r"\d", words.pop()) else set()


def _patient(stem: str) -> str | None:
    """What comes before the eye in `17_left_2` or `smith-OD`."""
    patient = stem[: found.start()] if (found := _EYE.search(stem)) else None
    return patient if patient and not _SAYS_NOTHING.fullmatch(patient) else None


def _case(name: str) -> str | None:
    return found[0] if (found := CASE.search(name)) else None


def _prefix(stem: str) -> str | None:
    found = _NUMBERED.fullmatch(ROBOFLOW.sub("", stem))
    return found[1] if found and not _SAYS_NOTHING.fullmatch(found[1]) else None
