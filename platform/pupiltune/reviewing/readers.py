"""The boxes that a model or a doctor gave the images under review, by row of the references."""

from pathlib import Path

import numpy as np

from pupiltune.commands.load import load
from pupiltune.using import content_hashes
from pupiltune_analysis.detection import CONFIDENT
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import predicted_boxes
from pupiltune_trainables.data.decoding import content_hash
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.predicted_boxes import Found
from pupiltune_trainables.data.references import References

Boxes = dict[int, list[Found]]


def of_doctor(path: Path, references: References, findings: Findings) -> Boxes:
    """Only the images that the doctor's files list."""
    kept = {"task", "attribute", "missing", "mapping", "ignore"}
    keys = references.settings.model_dump(include=kept) | {
        "path": path,
        "empty": "background",
        "group": "(.*)",
    }
    own = References(DataSettings.model_validate(keys))
    for warning in own.dataset.summary()["warnings"]:
        findings.note(warning)
    numbered, found = predicted_boxes.usual_numbering(references), {}  # YOLO text may come without names
    names = [
        name if name in references.dataset.classes else numbered.get(name, name)
        for name in own.dataset.classes
    ]
    for own_row, item in enumerate(own.items):
        if (row := references.row_of(item.file, str(path))) is None or row not in references.scored:
            continue
        if (size := own.size(own_row)) and size != references.size(row):
            rule = "Boxes must be drawn on the images under review, at their size."
            findings.problem(rule, f"{item.file} is {size[1]}×{size[0]} in {path}")
        corners, ids = own.dataset.boxes(own_row)
        if own.holds_shares(own_row):
            corners = corners / own.sides(own_row) * references.sides(row)
        found[row] = [Found(names[n], box, 1.0) for box, n in zip(corners, ids, strict=True)]
    return found


def of_model(
    path: Path, references: References, rows: list[int], names: str | None, findings: Findings
) -> Boxes:
    """The confident boxes of a run, a search's winner, or another detector's predictions."""
    if any((path / record).exists() for record in ("run.json", "study.json")):
        found = _of_run(path, references, rows, findings)
    else:
        found = predicted_boxes.read(
            path, references, predicted_boxes.numbering(names) if names else None, findings
        )
        if found and found.keys().isdisjoint(references.scored.tolist()):
            raise InputError(
                f"{path} has no predictions for the images under review, such as {references.names[rows[0]]}."
            )
    return {row: [box for box in found.get(row, []) if box.confidence >= CONFIDENT] for row in rows}


def _of_run(path: Path, references: References, rows: list[int], findings: Findings) -> Boxes:
    model = load(path)
    if (task := model.config.data.task) != "detection":
        raise InputError(f"{path} is a model for {task}, and a review needs boxes. Name a detection run.")
    seen, found = set(content_hashes(model.folder).tolist()), {}
    for row in rows:
        file = references.items[row].path
        if content_hash(Path(file).read_bytes()) in seen:
            rule = "A model must not be rated on images that it was trained or validated on. Give the run's data keys."
            findings.problem(rule, f"{path} has seen {file}")
            continue
        boxes = np.asarray(model.predict(model.read(file)).array, float)
        found[row] = [Found(model.classes[int(box[4])], box[:4], box[5]) for box in boxes]
    return found
