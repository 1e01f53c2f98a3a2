"""The frames that one run trains, validates and tests on."""

import re
from dataclasses import dataclass

import numpy as np

from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_trainables.data import groups, splits
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.items import SPLITS, VAL
from pupiltune_trainables.data.leaks import NO_UNIT

_LABELED_DRAW, _UNLABELED_DRAW = 0, 1


@dataclass(frozen=True)
class Selection:
    """Sorted rows of the dataset. Weights are each frame's chance to be drawn, or None if all are equal."""

    labeled: np.ndarray
    unlabeled: np.ndarray
    val: np.ndarray
    test: np.ndarray
    labeled_weights: np.ndarray | None = None
    unlabeled_weights: np.ndarray | None = None


def select_frames(dataset: Dataset, settings: DataSettings, seed: int) -> Selection:
    """The seed picks the labelled and unlabelled subsets, and never the split."""
    layout = dataset.layout
    if settings.folds:
        train, val, test = _fold(dataset, settings, settings.folds)
    else:
        train, val, test = (layout["split"] == code for code in range(len(SPLITS)))
    candidates, val, test = (np.flatnonzero(part & layout["labeled"]) for part in (train, val, test))
    if not len(candidates):
        raise InputError(
            f"{settings.path} has no labelled training frames. Add some under train/, "
            "or set data.resplit=true to split all its frames anew."
        )
    if not len(val):
        raise InputError(
            f"{settings.path} has no labelled validation frames, and too few groups to spare one. "
            "Add some under val/, or set data.group if it holds several videos or patients."
        )
    if isinstance(settings.labeled, list):
        labeled = _of_groups(dataset, candidates, settings.labeled)
    else:
        labeled = _subset(dataset, candidates, settings.labeled, seed) if settings.labeled else candidates
    if dataset.task == "classification":
        parts = {"train": labeled, VAL: val, "test": test}
        splits.check_classes(
            {k: layout["shows"][v] for k, v in parts.items()}, dataset.classes, found := Findings()
        )
        found.raise_problems(f"Fold {settings.fold}" if settings.folds else "data.labeled")
    # One order over all training frames keeps smaller pools within larger ones.
    pool = np.random.default_rng([seed, _UNLABELED_DRAW]).permutation(np.flatnonzero(train))
    unlabeled = np.sort(pool[~np.isin(pool, labeled)][: settings.unlabeled])
    weights = np.array([source.weight for source in settings.all_sources])[layout["source"]]
    return Selection(labeled, unlabeled, val, test, _chances(weights[labeled]), _chances(weights[unlabeled]))


def favoring_rare_classes(
    dataset: Dataset, selection: Selection, share: float, classes: slice
) -> np.ndarray | None:
    """Each labelled frame's chance, if `share` of the draws pick one of `classes`, and then a frame that shows it."""
    shows = dataset.layout["shows"][selection.labeled, classes]
    if not (share and shows.any()):
        return selection.labeled_weights
    plain = (
        np.full(len(shows), 1 / len(shows))
        if selection.labeled_weights is None
        else selection.labeled_weights
    )
    per_class = plain[:, None] * shows[:, shows.any(0)]
    return (1 - share) * plain + share * (per_class / per_class.sum(0)).mean(1)


def _chances(weights: np.ndarray) -> np.ndarray | None:
    return weights / weights.sum() if len(weights) and np.ptp(weights) else None


def _subset(dataset: Dataset, candidates: np.ndarray, wanted: int, seed: int) -> np.ndarray:
    """The start of a random order, with the few frames that complete the classes moved to the front."""
    if wanted > len(candidates):
        raise InputError(
            f"data.labeled={wanted} is more than the {len(candidates):,} labelled training frames. "
            "Lower it, or set it to null for all."
        )
    order = np.random.default_rng([seed, _LABELED_DRAW]).permutation(candidates)
    shows = dataset.layout["shows"][order]
    if dataset.task == "classification":  # the first of each class, then the second of each, and so on
        turns = np.argsort(shows.cumsum(0)[shows], kind="stable")
        order, shows = order[turns], shows[turns]
    lacking, front = shows.any(0), []
    while lacking.any():
        front.append(int(shows[:, lacking].sum(1).argmax()))
        lacking &= ~shows[front[-1]]
    if wanted < len(front):
        raise InputError(
            f"data.labeled={wanted} cannot show every class, which takes {len(front)} frames. Raise it."
        )
    return np.sort(np.concatenate([order[front], np.delete(order, front)])[:wanted])


def _of_groups(dataset: Dataset, candidates: np.ndarray, wanted: list[str]) -> np.ndarray:
    numbers = dataset.layout["group"]
    rows = np.flatnonzero(dataset.layout["labeled"])
    rows = rows[np.unique(numbers[rows], return_index=True)[1]]
    known = dict(zip(dataset.frames["group"].take(rows).to_pylist(), numbers[rows].tolist(), strict=True))
    chosen = []
    for name in wanted:
        fits = [group for group in known if groups.key(group) == groups.key(name)]
        if not fits and name.isdecimal():
            fits = [group for group in known if re.findall(r"\d+", groups.key(group)) == [groups.key(name)]]
        if len(fits) > 1:
            raise InputError(f"data.labeled names {name}, which fits {some(fits)}. Write the whole name.")
        if not fits:
            mend = suggest(name, known)
            mend = mend if len(mend) < 200 else f"The groups are {some(known, 6)}."
            raise InputError(f"data.labeled names {name}, which is not a group with labels. {mend}")
        if known[fits[0]] not in numbers[candidates]:
            raise InputError(f"data.labeled names {fits[0]}, which is held out. Name only training groups.")
        chosen.append(known[fits[0]])
    return candidates[np.isin(numbers[candidates], chosen)]


def _fold(dataset: Dataset, settings: DataSettings, folds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Masks of the training, validation and test frames. Groups tied by copies count as one."""
    layout = dataset.layout
    rows = np.flatnonzero(layout["labeled"])
    units, first, member = np.unique(layout["unit"][rows], return_index=True, return_inverse=True)
    if len(units) < folds or len(units) - -(-len(units) // folds) < 2:
        raise InputError(
            f"data.folds={folds} needs a group for each fold to test, and two more to train and validate on, "
            f"but the labels come from {count(len(units), 'group')}. Change data.folds, or check data.group."
        )
    names = np.array(dataset.frames["group"].take(rows[first]).to_pylist())
    shows = np.zeros((len(units), len(dataset.classes)), int)
    np.add.at(shows, member, layout["shows"][rows])
    order = splits.shuffled(names.tolist(), settings.split_seed)
    if dataset.task == "classification":  # dealt class by class, the rarest first
        order = order[np.argsort(np.where(shows[order], shows.sum(0), np.inf).min(1), kind="stable")]
    tested = order[settings.fold :: folds]
    rest = np.delete(np.arange(len(units)), tested)
    seed = settings.split_seed * folds + settings.fold
    drawn = splits.draw_for(dataset.task, names[rest].tolist(), shows[rest], [VAL], seed)
    test = np.isin(layout["unit"], units[tested])
    val = np.isin(layout["unit"], units[rest[np.array(drawn) == VAL]])
    return (layout["unit"] >= NO_UNIT) & ~val & ~test, val, test
