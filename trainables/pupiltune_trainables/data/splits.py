"""Gives each frame its split. Whole units move together, and the training seed has no say."""

from collections.abc import Sequence

import numpy as np
import xxhash

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data import strata
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.items import KEPT_OUT, SPLITS, TEST, TRAIN, VAL, Frame
from pupiltune_trainables.data.leaks import MANY_UNITS, Ties
from pupiltune_trainables.data.titles import UNKNOWN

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


def draw_for(
    task: str, names: Sequence[str], amounts: np.ndarray, held_out: Sequence[str], seed: int
) -> list[str]:
    if task == "classification":
        return strata.even(shuffled(names, seed), amounts, held_out, HELD_OUT_SHARE)
    return draw(names, amounts > 0, held_out, seed)


def assign(
    frames: Sequence[Frame],
    ties: Ties,
    amounts: np.ndarray,
    classes: list[str],
    settings: DataSettings,
    findings: Findings,
) -> None:
    """`amounts` is [frames, classes]: pixels, boxes or images."""
    members: dict[int, list[int]] = {}
    for row in np.flatnonzero(ties.anchors).tolist():
        members.setdefault(int(ties.units[row]), []).append(row)
    split_of = {unit: split for unit, rows in members.items() for row in rows if (split := frames[row].split)}

    def spread(units: list[int], held_out: list[str]) -> dict[int, str]:
        names = [min(frames[row].group for row in members[unit]) for unit in units]
        own = ([row for row in members[unit] if not is_added(row)] or members[unit] for unit in units)
        held = [amounts[[row for row in rows if frames[row].labeled]] for rows in own]
        if settings.split_rule and TEST in held_out:
            order = shuffled(names, settings.split_seed)
            drawn = strata.slit_lamp(order, held, has_unknown=classes[-1] == UNKNOWN)
        else:
            totals = np.array([unit.sum(0) for unit in held])
            drawn = draw_for(settings.task, names, totals, held_out, settings.split_seed)
        return dict(zip(units, drawn, strict=True))

    def is_added(row: int) -> bool:
        """Labels that are added for training must not change which of the other groups are held out."""
        return settings.all_sources[frames[row].source].split == TRAIN

    for source in range(len(settings.all_sources)):
        unsplit = [
            unit
            for unit, rows in members.items()
            if frames[rows[0]].source == source
            and all(is_added(row) or not frames[row].split for row in rows)
        ]
        if free := [unit for unit in unsplit if unit not in split_of]:
            drawn = spread(unsplit, [VAL, TEST])
            if any(split_of.get(unit, split) != split for unit, split in drawn.items()):
                drawn = spread(free, [VAL, TEST])
            split_of |= drawn
            sizes = "/".join(str(list(drawn.values()).count(split)) for split in SPLITS)
            why = (
                "by the slit-lamp rule, with groups and copies kept together"
                if settings.split_rule
                else "anew, with copies kept together"
                if settings.resplit
                else "by group, as the data has no splits"
            )
            findings.note(f"Split {why}: {sizes} for train/val/test.")
    validated = any(
        split_of[unit] == VAL and any(frames[r].labeled for r in rows) for unit, rows in members.items()
    )
    if not validated and len(training := [unit for unit in members if split_of[unit] == TRAIN]) > 1:
        own = [unit for unit in training if not all(map(is_added, members[unit]))]
        split_of |= spread(own if len(own) > 1 else training, [VAL])
        carved = sorted(
            {frames[row].group for unit in training if split_of[unit] == VAL for row in members[unit]}
        )
        findings.note(f"Validation is carved from the training groups: {some(carved, 6)}.")
    for frame, unit, is_anchor in zip(frames, ties.units.tolist(), ties.anchors.tolist(), strict=True):
        if is_anchor:
            frame.split = split_of[unit]
        else:
            frame.split = KEPT_OUT if unit == MANY_UNITS or split_of.get(unit, TRAIN) != TRAIN else TRAIN


def check_classes(shows: dict[str, np.ndarray], classes: list[str], findings: Findings) -> None:
    """`shows` is bool [frames, classes] for each split. Accuracy and AUC mean nothing without every class."""
    rule = (
        "Each split must show every class. Add images of it, set data.resplit=true to split anew (a class needs "
        "three patients), or merge or drop the class with data.mapping or data.ignore."
    )
    for split, shown in shows.items():
        for number in np.flatnonzero(~shown.any(0)) if len(shown) else []:
            findings.problem(rule, f"class {classes[number]} is missing from the {split} split")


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
