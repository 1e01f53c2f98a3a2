"""The rows of the score table for another tool's masks, boxes or probabilities."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune.console import say
from pupiltune_analysis import classification, detection, segmentation
from pupiltune_analysis.scores import score_table
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import predicted_boxes, predicted_classes
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.items import VAL
from pupiltune_trainables.data.mask_folders import MaskFolders
from pupiltune_trainables.data.references import References


def of_masks(predictions: Path, settings: DataSettings) -> pa.Table:
    masks = MaskFolders(predictions, settings)
    say(*masks.notes)
    return score_table(
        [
            {"split": "test", "seed": None} | names | row
            for names, prediction, label in masks
            for row in segmentation.score_image(prediction, label, masks.classes)
        ]
    )


def of_boxes(predictions: Path, settings: DataSettings, names: str | None) -> pa.Table:
    numbering = predicted_boxes.numbering(names) if names else None
    references, findings = References(settings), Findings()
    found = predicted_boxes.read(predictions, references, numbering, findings)
    classes, ids = predicted_boxes.classes_for(chain(*found.values()), references)
    predicted_boxes.check_classes(classes, references, findings)
    findings.raise_problems(str(predictions))
    renumbered = np.array([classes.index(name) for name in references.dataset.classes])
    scored, rows = _scored(references, list(found), predictions, findings), []
    for row, about in scored.items():
        true_boxes, true_ids = references.dataset.boxes(row)
        boxes, class_ids, confidences = predicted_boxes.arrays(found.get(row, []), ids, references, row)
        records = detection.score_image(
            boxes, class_ids, confidences, true_boxes, renumbered[true_ids], classes
        )
        rows += [about | record for record in records]
    if silent := [about["image"] for row, about in scored.items() if row not in found]:
        findings.note(
            f"Scored as showing nothing, for want of predictions: {count(len(silent), 'image')}, such as {silent[0]}."
        )
    say(*references.dataset.notes, *findings.notes)
    return score_table(rows, "detection")


def of_probabilities(predictions: Path, settings: DataSettings) -> pa.Table:
    references, findings = References(settings), Findings()
    found, dataset = predicted_classes.read(predictions, references, findings), references.dataset
    scored = _scored(references, list(found), predictions, findings)
    for row in (row for row in scored if row not in found):
        findings.problem(
            "Each image of a scored split needs a prediction. Add it.", references.items[row].file
        )
    findings.raise_problems(str(predictions))
    rows = [
        about | record
        for (row, about), true_id in zip(
            scored.items(), dataset.class_ids(np.array(list(scored))), strict=True
        )
        for record in classification.score_image(found[row], true_id, dataset.classes)
    ]
    scores = score_table(rows, "classification")
    validation = scores.filter(pc.field("split") == VAL)
    if not len(validation) and len(dataset.classes) == 2:
        findings.note(
            "The threshold is 0.5. With predictions for a validation split too, it is chosen there."
        )
    say(*dataset.notes, *findings.notes)
    return classification.decided(scores, validation)


def _scored(
    references: References, predicted: list[int], path: Path, findings: Findings
) -> dict[int, dict[str, Any]]:
    """The names of each row in the held-out splits that have predictions."""
    splits = {split: rows for split, rows in references.held_out.items() if np.isin(predicted, rows).any()}
    if not splits and predicted:
        raise InputError(
            f"{path} has predictions only for training images, such as {references.names[predicted[0]]}. "
            "Predict the test split, or give as LABELS just the labels to score."
        )
    scored = {}
    for split, rows in (splits or {"test": references.scored}).items():
        names = references.dataset.frames.select(["group", "image"]).take(rows).to_pylist()
        tags = references.dataset.tags(rows).to_pylist() or [{}] * len(rows)
        for row, own, tagged in zip(rows.tolist(), names, tags, strict=True):
            scored[row] = {"split": split, "seed": None} | own | tagged
    if unscored := set(predicted).difference(scored):
        findings.note(f"Not scored, since they are not held out: {count(len(unscored), 'image')}.")
    return scored
