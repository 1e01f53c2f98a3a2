"""Gives each frame its split. Whole units move together, and the training seed has no say."""

from collections.abc import Sequence

import numpy as np
import xxhash

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.items import KEPT_OUT, SPLITS, TEST, TRAIN, VAL, Frame
from pupiltune_trainables.data.leaks import MANY_UNITS, Ties

HELD_OUT_SHARE = 0.1
_DRAWS = 20


def shuffled(names: Sequence[str], seed: int) -> np.ndarray:
    """An order that depends only on the names, and so is the same on every machine and version."""
    hashes = [xxhash.xxh3_64_intdigest(f"{seed} {name}".encode()) for name in names]
    return np.argsort(np.array(hashes, np.uint64), kind="stable")


def draw(names: Sequence[str], shows: np.ndarray, held_out: Sequence[str], seed: int) -> list[str]:
    """A split for each unit: a tenth for each of `held_out`, as far as one unit is left for training.

    `shows` is bool [units, classes]. Of a few draws, the first that spreads the classes best is taken.
    """
    size = max(1, round(len(names) * HELD_OUT_SHARE))
    plan = [split for split in held_out for _ in range(size)][: len(names) - 1]
    plan += [TRAIN] * (len(names) - len(plan))
    best, best_lack = np.array(plan), None
    for attempt in range(_DRAWS):
        splits = np.empty_like(best)
        splits[shuffled(names, seed * _DRAWS + attempt)] = plan
        lacking = {split: int((shows.any(0) & ~shows[splits == split].any(0)).sum()) for split in set(plan)}
        lack = (lacking[TRAIN], sum(lacking.values()))
        if best_lack is None or lack < best_lack:
            best, best_lack = splits, lack
        if not best_lack[1]:
            break
    return best.tolist()


def assign(
    frames: Sequence[Frame], ties: Ties, shows: np.ndarray, settings: DataSettings, findings: Findings
) -> None:
    """`shows` is bool [frames, classes]."""
    members: dict[int, list[int]] = {}
    for row in np.flatnonzero(ties.anchors).tolist():
        members.setdefault(int(ties.units[row]), []).append(row)
    split_of = {unit: split for unit, rows in members.items() for row in rows if (split := frames[row].split)}

    def spread(units: list[int], held_out: list[str]) -> dict[int, str]:
        names = [min(frames[row].group for row in members[unit]) for unit in units]
        classes = np.array([shows[members[unit]].any(0) for unit in units])
        return dict(zip(units, draw(names, classes, held_out, settings.split_seed), strict=True))

    for source in range(len(settings.all_sources)):
        free = [
            unit
            for unit, rows in members.items()
            if unit not in split_of and frames[rows[0]].source == source
        ]
        if free:
            split_of |= spread(free, [VAL, TEST])
            sizes = "/".join(str([split_of[unit] for unit in free].count(split)) for split in SPLITS)
            why = (
                "anew, with copies kept together"
                if settings.resplit
                else "by group, as the data has no splits"
            )
            findings.note(f"Split {why}: {sizes} for train/val/test.")
    validated = any(
        split_of[unit] == VAL and any(frames[r].labeled for r in rows) for unit, rows in members.items()
    )
    if not validated and len(training := [unit for unit in members if split_of[unit] == TRAIN]) > 1:
        split_of |= spread(training, [VAL])
        carved = sorted(
            {frames[row].group for unit in training if split_of[unit] == VAL for row in members[unit]}
        )
        findings.note(f"Validation is carved from the training groups: {some(carved, 6)}.")
    for frame, unit, is_anchor in zip(frames, ties.units.tolist(), ties.anchors.tolist(), strict=True):
        if is_anchor:
            frame.split = split_of[unit]
        else:
            frame.split = KEPT_OUT if unit == MANY_UNITS or split_of.get(unit, TRAIN) != TRAIN else TRAIN


def report_pool(frames: Sequence[Frame], ties: Ties, findings: Findings) -> list[str]:
    """Notes what was kept out of the pool. Returns the held-out groups that matched nothing in it."""
    if ties.anchors.all():
        return []
    if kept_out := [frame.group for frame in frames if frame.split == KEPT_OUT]:
        findings.note(
            f"Kept out of the unlabelled pool, as frames or copies of validation or test groups: "
            f"{count(len(kept_out), 'frame')} of {some(sorted(set(kept_out)))}."
        )
    matched = set(ties.units[~ties.anchors].tolist())
    held_out = (row for row in np.flatnonzero(ties.anchors).tolist() if frames[row].split != TRAIN)
    unmatched = sorted({frames[row].group for row in held_out if ties.units[row] not in matched})
    if unmatched:
        findings.note(
            f"Held-out groups that match nothing in the unlabelled pool: {some(unmatched, 8)}. "
            "If they are there under other names, set data.group."
        )
    return unmatched
