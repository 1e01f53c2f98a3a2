"""The figures that `data check` shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.items import SPLITS, TRAIN, VAL, Frame
from pupiltune_trainables.data.leaks import Ties
from pupiltune_trainables.data.scan import Scan


def describe(
    frames: Sequence[Frame],
    layout: np.ndarray,
    amounts: np.ndarray,
    classes: list[str],
    scans: list[Scan],
    ties: Ties,
    settings: DataSettings,
    findings: Findings,
) -> dict[str, Any]:
    """`amounts` counts each class's pixels, boxes or images in each frame. What deserves a second look is noted too."""
    labeled, amounts = layout[layout["labeled"]], amounts[layout["labeled"]].astype(np.int64)
    splits, first = {}, settings.first_class
    for code, split in enumerate(SPLITS):
        inside, shown = layout["split"] == code, labeled["split"] == code
        per_class = {
            name: {
                "frames": int(present.sum()),
                "groups": len(np.unique(labeled["group"][present])),
                "presence": present.sum() / max(shown.sum(), 1),
            }
            | _amount(amounts[shown], number, settings.task)
            for number, name in enumerate(classes)
            for present in [shown & labeled["shows"][:, number]]
        }
        splits[split] = {
            "labeled": int(shown.sum()),
            "unlabeled": int(inside.sum() - shown.sum()),
            "groups": len(np.unique(layout["group"][inside])),
            "classes": per_class,
        }
        if shown.any() and (absent := [name for name in classes[first:] if not per_class[name]["frames"]]):
            findings.warn(f"Absent from the {split} labels: {some(absent, 6)}.")
        if (
            settings.task == "detection"
            and split != TRAIN
            and (left := int((inside & ~layout["labeled"]).sum()))
        ):
            findings.warn(
                f"Not scored, for want of a label: {count(left, f'{split} image')}. "
                "One that shows nothing needs an empty label."
            )
    if settings.task == "classification":
        _warn_of_two_classes(frames, layout, findings)
    if splits[TRAIN]["labeled"] and not splits[VAL]["labeled"]:
        findings.warn(
            "Training needs validation frames, and no group can be spared. Add val/, or set data.group."
        )
    sources = []
    for number, scan in enumerate(scans):
        shows = labeled["shows"][labeled["source"] == number]
        unlabeled = int((layout["source"] == number).sum()) - len(shows)
        sources.append({"name": scan.name, "labeled": len(shows), "unlabeled": unlabeled})
        absent = [name for name, seen in zip(classes[first:], shows.any(0)[first:], strict=True) if not seen]
        if len(scans) > 1 and len(shows) and absent:
            findings.warn(f"Absent from the labels of {scan.name}: {some(absent, 6)}.")
    if pairs := [(frames[a], frames[b]) for a, b in ties.copies if ties.anchors[b]]:
        findings.note(
            f"Copies in other groups stay in one split with their originals: {count(len(pairs), 'image')}, "
            f"such as {pairs[0][0].name} and {pairs[0][1].name}."
        )
    instances = amounts if settings.task == "detection" else labeled["shows"]
    return {
        "task": settings.task,
        "classes": classes,
        "splits": splits,
        "instances": dict(zip(classes, instances.sum(0).tolist(), strict=True)),
        "sources": sources,
        "kept_out": int((layout["split"] == len(SPLITS)).sum()),
        "warnings": findings.warnings,
    }


def _warn_of_two_classes(frames: Sequence[Frame], layout: np.ndarray, findings: Findings) -> None:
    first: dict[tuple[int, str | None], int] = {}
    contents, ids, pairs = layout["content"].tolist(), layout["shows"].argmax(1).tolist(), []
    for row in np.flatnonzero(layout["labeled"] & (layout["content"] > 0)).tolist():
        if ids[other := first.setdefault((contents[row], frames[row].item.half), row)] != ids[row]:
            pairs.append(f"{frames[other].item.file} and {frames[row].item.file}")
    if pairs:
        findings.warn(f"The same file in two classes: {count(len(pairs), 'case')}, such as {pairs[0]}.")


def _amount(amounts: np.ndarray, number: int, task: str) -> dict[str, Any]:
    if task == "segmentation":
        return {"pixel_share": amounts[:, number].sum() / max(amounts.sum(), 1)}
    return {"boxes": int(amounts[:, number].sum())} if task == "detection" else {}
