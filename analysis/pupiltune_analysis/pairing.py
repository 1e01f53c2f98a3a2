"""Checks that two sets of scores describe the same images, and names the difference if they do not."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_analysis.grids import Grid
from pupiltune_spaces.errors import InputError

SIDES = ("first", "second")


def rows_of_split(a: pa.Table, b: pa.Table, split: str | None) -> tuple[str | None, pa.Table, pa.Table]:
    """The split named, else `test`, else the only one."""
    splits = [set(pc.unique(scores["split"]).to_pylist()) for scores in (a, b)]
    either = splits[0] | splits[1]
    if split is None and "test" not in either and len(either) > 1:
        raise InputError(f"The scores have no test split. Name the one to compare: {_few(either)}.")
    split = split or ("test" if "test" in either else next(iter(either), None))
    for side, found in zip(SIDES, splits, strict=True):
        if not found:
            raise InputError(f"The {side} set of scores is empty. Score some images first.")
        if split not in found:
            raise InputError(
                f"The {side} set of scores has no split {split}, only {_few(found)}. Score both on one split."
            )
    if split is None:
        return split, a, b
    return split, a.filter(pc.field("split") == split), b.filter(pc.field("split") == split)


def check_paired(a: Grid, b: Grid) -> None:
    if a.task != b.task:
        raise InputError(
            f"The first set of scores is of {a.task} and the second of {b.task}. Compare like with like."
        )
    for side, grid in zip(SIDES, (a, b), strict=True):
        _check_complete(side, grid)
    if (a.names, a.groups) != (b.names, b.groups):
        _check_same(f"{a.unit}s", set(a.names), set(b.names), _mend_names(a, b))
        pairs = [
            {f"{name} in {group}" for name, group in zip(grid.names, grid.groups, strict=True)}
            for grid in (a, b)
        ]
        _check_same("groups", pairs[0], pairs[1], "Score both with the same data.group.")
    _check_same("classes", set(a.classes), set(b.classes), "Score both with the same data.classes.")
    if a.task == "classification" and len(a.classes) == 2 and a.classes != b.classes:
        raise InputError(
            f"The first set of scores takes {a.classes[1]} as the positive class, and the second {b.classes[1]}. "
            "Score both with data.classes in the same order."
        )
    if set(a.seeds) & set(b.seeds) and min(len(a.seeds), len(b.seeds)) > 1:
        _check_same("seeds", set(a.seeds), set(b.seeds), "Train the missing seeds, or leave those out.")
    for name in a.classes:
        labels = np.concatenate([a.labels(name), b.labels(name)])
        if (disputed := np.flatnonzero((labels != labels[0]).any(axis=0))).size:
            raise InputError(
                f"The scores disagree on whether or how often the label shows {name}, in "
                f"{_few(a.names[index] for index in disputed)}. Score both against the same labels."
            )


def _check_complete(side: str, grid: Grid) -> None:
    if None in grid.groups:
        raise InputError(
            f"In the {side} set of scores, {grid.names[grid.groups.index(None)]} has no group. "
            "The test needs each image's video or patient: fill in the column `group`."
        )
    for seed, scored in zip(grid.seeds, grid.scored, strict=True):
        if not scored.all():
            missing = _few(grid.names[index] for index in np.flatnonzero(~scored))
            raise InputError(
                f"In the {side} set of scores, seed {seed} lacks {missing}, which other seeds have. "
                f"Score every {grid.unit} with every seed."
            )


def _check_same(what: str, first: set, second: set, mend: str) -> None:
    only = {"first": first - second, "second": second - first}
    if differences := [f"only the {side} has {_few(extra)}" for side, extra in only.items() if extra]:
        raise InputError(f"The two sets of scores differ in their {what}: {'; '.join(differences)}. {mend}")


def _mend_names(a: Grid, b: Grid) -> str:
    if {name.lstrip("0") for name in a.names} == {name.lstrip("0") for name in b.names}:
        return "Leading zeros are lost, as when a spreadsheet saves a CSV. Use the file as it was written."
    return f"Score both on the same {a.unit}s."


def _few(values: Iterable[object]) -> str:
    names = sorted(map(str, values))
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
