"""What ties frames together (a group, a second name, a copy), and the ties that cross a split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.items import SPLITS, Frame

NO_UNIT, MANY_UNITS = -1, -2


@dataclass
class Ties:
    """Anchors belong to a split: they are the labelled frames, and all in validation or test folders.

    A unit is a set of anchors that must stay together. A frame of the pool gets the unit it is tied to.
    """

    anchors: np.ndarray
    units: np.ndarray
    copies: list[tuple[int, int]]


def tie(
    groups: np.ndarray,
    aliases: np.ndarray,
    hints: np.ndarray,
    anchors: np.ndarray,
    pairs: list[tuple[int, int]],
) -> Ties:
    """The first three number the same names. An alias ties like a group; a hint ties only the pool."""
    parent = list(range(max(groups.max(), aliases.max(), hints.max()) + 1))

    def root(name: int) -> int:
        while parent[name] != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    links = set(zip(groups[anchors].tolist(), aliases[anchors].tolist(), strict=True))
    links |= {(int(groups[a]), int(groups[b])) for a, b in pairs if anchors[a] and anchors[b]}
    for a, b in links:
        low, high = sorted((root(a), root(b)))
        parent[high] = low
    unit_of = np.full(len(parent), NO_UNIT)
    for name in {name for link in links for name in link}:
        unit_of[name] = root(name)

    traced = defaultdict(set)
    for group, hint in set(zip(groups[anchors].tolist(), hints[anchors].tolist(), strict=True)):
        if unit_of[hint] == NO_UNIT:
            traced[hint].add(int(unit_of[group]))
    for anchor, row in pairs:  # one copied frame shows that its whole video is the anchor's
        if not anchors[row]:
            traced[int(groups[row])].add(int(unit_of[groups[anchor]]))
    units = unit_of[groups]
    for row in np.flatnonzero(~anchors).tolist():
        touched = {units[row], unit_of[aliases[row]], *traced.get(groups[row], ())} - {NO_UNIT}
        units[row] = MANY_UNITS if len(touched) > 1 else max(touched, default=NO_UNIT)
    return Ties(anchors, units, pairs)


def report(
    frames: Sequence[Frame], groups: np.ndarray, aliases: np.ndarray, ties: Ties, findings: Findings
) -> None:
    """Reports each leak between the splits that the user gave."""
    seen: dict[int, dict[str | None, Frame]] = defaultdict(dict)
    for row in np.flatnonzero(ties.anchors).tolist():
        if frames[row].split in SPLITS:
            for name in (groups[row], aliases[row]):
                seen[name].setdefault(frames[row].split, frames[row])
    leaking = set()
    for name, by_split in seen.items():
        if len(by_split) > 1:
            rule = (
                "A group must lie in one split, or the scores flatter the model. Move its frames, set "
                "data.resplit=true to split anew, or set data.group if these are not one video or patient "
                "(data.group='(.*)' if every image stands alone)."
            )
            row = int(np.flatnonzero((groups == name) | (aliases == name))[0])
            title = frames[row].group if groups[row] == name else frames[row].alias
            places = " and ".join(f"{split} ({frame.item.file})" for split, frame in by_split.items())
            findings.problem(rule, f"group {title} is in {places}")
            leaking.add(ties.units[row])
    rule = (
        "An image and its copy (also re-encoded, flipped or turned) must not leak across splits. "
        "Set data.resplit=true to split anew with copies kept together."
    )
    for a, b in ties.copies:
        if (
            ties.anchors[b]
            and {frames[a].split, frames[b].split} <= {*SPLITS}
            and frames[a].split != frames[b].split
        ):
            findings.problem(rule, f"{_place(frames[a])} is a copy of {_place(frames[b])}")
            leaking.add(ties.units[a])
    first_in: dict[int, Frame] = {}
    for row in np.flatnonzero(ties.anchors).tolist():  # leaks through a frame that has no split of its own
        unit, frame = ties.units[row], frames[row]
        if (
            frame.split in SPLITS
            and first_in.setdefault(unit, frame).split != frame.split
            and unit not in leaking
        ):
            findings.problem(rule, f"{_place(frame)} is tied to {_place(first_in[unit])} by copies")
            leaking.add(unit)


def _place(frame: Frame) -> str:
    return f"{frame.item.file} ({frame.split})"
