"""The names of groups and frames, made consistent across all sources."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pupiltune_trainables.data import copies, groups
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.items import SPLITS, Frame, half_name
from pupiltune_trainables.data.scan import Scan

_LONGER_NAMES: list[Callable[[Frame], str]] = [
    lambda frame: f"{frame.group}/{frame.name}" if frame.group != frame.item.file else _by_file(frame),
    lambda frame: _by_file(frame) + (f"/{frame.slot}" if frame.item.video else ""),
    lambda frame: f"source{frame.source + 1}/{frame.name}",
]


def group(
    frames: list[Frame], scans: list[Scan], thumbnails: copies.Thumbnails, findings: Findings
) -> np.ndarray:
    """Gives each frame its group, in one spelling. Returns numbers for the groups, aliases and hints."""
    for number, scan in enumerate(scans):
        rows = np.flatnonzero([frame.source == number for frame in frames])
        alone = rows[groups.assign([frames[row] for row in rows], scan, findings)]
        if not scan.source.group:
            alike = defaultdict(list)  # images of one class resemble each other anyway
            for row in alone:
                if frames[row].labeled and (item := frames[row].item).label and item.half != "right":
                    alike[item.label.titles].append(row)
            for labeled_rows in alike.values():
                _refuse_bare_video(frames, labeled_rows, thumbnails, findings)
        _tell_apart([frames[row] for row in alone])
        for frame in (frames[row] for row in rows if scan.source.own_groups):
            frame.group, frame.alias = f"{scan.source.name or f'source{number + 1}'}/{frame.group}", None
    numbers: dict[str, int] = {}
    spelled: dict[int, str] = {}
    found = np.empty((3, len(frames)), np.int32)
    for labeled in (True, False):  # the labelled frames' spelling wins
        for row, frame in enumerate(frames):
            if frame.labeled == labeled:
                found[0, row] = own = numbers.setdefault(groups.key(frame.group), len(numbers))
                found[1, row] = numbers.setdefault(groups.key(frame.alias or frame.group), len(numbers))
                hinted = labeled and not scans[frame.source].source.own_groups
                found[2, row] = (
                    numbers.setdefault(groups.key(groups.hint(frame)), len(numbers)) if hinted else own
                )
                frame.group = spelled.setdefault(own, frame.group)
    return found


def _refuse_bare_video(
    frames: list[Frame], alone: list[int], thumbnails: copies.Thumbnails, findings: Findings
) -> None:
    """Frames that name no group would be split at random by us, or have been so by the user."""
    if not (rows := [row for row in alone if not frames[row].split]):
        rows = sorted(alone, key=lambda row: (len(frames[row].name), frames[row].name))
        changes = sum(frames[a].split != frames[b].split for a, b in pairwise(rows))
        if changes <= len(SPLITS) or len({frames[row].name for row in rows}) < len(rows):
            return  # each split is a stretch of its own, or is numbered on its own
    if copies.in_sequence(thumbnails, np.array(rows, int)):
        rule = (
            "Frames of one video or patient must not be split at random. Give them a folder each, or set "
            f"data.group; data.group='{groups.EACH_ALONE}' says that every image stands alone."
        )
        first = frames[rows[0]].item.path
        findings.problem(rule, f"{first} and those after it each resemble the next, and name no group")


def _tell_apart(alone: list[Frame]) -> None:
    """Numbering that restarts in each split or source does not make one group of two images."""
    uses = Counter(groups.key(frame.group) for frame in alone if frame.item.half != "right")
    for frame in alone:
        if uses[groups.key(frame.group)] > 1:
            frame.group = frame.item.file
        if frame.source:
            frame.group = f"source{frame.source + 1}/{frame.group}"


def _by_file(frame: Frame) -> str:
    return half_name(frame.item.file, frame.item.half)


def make_unique(frames: list[Frame], *, across_splits: bool) -> None:
    """Frames whose stems collide get their group, then their path, then their source."""
    parts = [[frame for frame in frames if frame.split == split] for split in {f.split for f in frames}]
    for part in [*parts, [frame for frame in frames if frame.labeled and across_splits]]:
        for longer in _LONGER_NAMES:
            uses = Counter(frame.name for frame in part)
            for frame in part:
                if uses[frame.name] > 1:
                    frame.name = longer(frame)
