"""Another detector's boxes, as COCO results or as YOLO text with confidences."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pupiltune_spaces.data import MOST_CLASSES
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import legend, titles
from pupiltune_trainables.data.census import distinct, fold
from pupiltune_trainables.data.findings import Findings, Problem, some
from pupiltune_trainables.data.formats import coco, shapes, yolo
from pupiltune_trainables.data.formats.reading import read_json, reading
from pupiltune_trainables.data.items import VAL, ending
from pupiltune_trainables.data.references import References
from pupiltune_trainables.data.tree import Tree

_KIND = "COCO results"
_NAME_THEM = "Name the detector's classes: --names 0=iris,1=pupil."
Numbering = dict[str, str]  # the title of each class number
CocoFiles = dict[str, dict[str, Any]]  # by path


class Found(NamedTuple):
    title: str
    corners: np.ndarray  # in the whole image's pixels
    confidence: float


def read(
    path: Path, references: References, names: Numbering | None, findings: Findings
) -> dict[int, list[Found]]:
    """By row of the references. `names` are the detector's, if the user has given them."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    found: dict[int, list[Found]] = defaultdict(list)
    with findings.collecting():
        for row, boxes in (_from_yolo if path.is_dir() else _from_coco)(path, references, names, findings):
            found[row] += boxes
    findings.raise_problems(str(path))
    return found


def numbering(text: str) -> Numbering:
    """From `iris,pupil` or `1=iris,2=pupil`."""
    pairs = [[part.strip() for part in pair.split("=", 1)] for pair in text.split(",")]
    names = {pair[0] if len(pair) == 2 else str(at): pair[-1] for at, pair in enumerate(pairs)}
    if len(names) < len(pairs) or not all(number.isdecimal() and name for number, name in names.items()):
        raise InputError(f"--names {text} must give each class number one name, as in 0=iris,1=pupil.")
    return names


def usual_numbering(references: References) -> Numbering:
    return _numbered(_label_titles(references), 0)


def classes_for(found: Iterable[Found], references: References) -> tuple[list[str], titles.Ids]:
    """The labels' classes with those that only `found` shows, and the id of each title."""
    settings, classes = references.settings, references.dataset.classes
    unknown = set(map(fold, settings.unknown or []))
    named = {
        title: titles.UNKNOWN if fold(name) in unknown else name
        for title in dict.fromkeys(box.title for box in found)
        if (name := titles.class_of(title, settings, settings.task))
    }
    extra = distinct(name for name in named.values() if fold(name) not in map(fold, classes))
    classes = sorted([*classes, *extra], key=lambda name: fold(name) == titles.UNKNOWN)
    return classes, {title: list(map(fold, classes)).index(fold(name)) for title, name in named.items()}


def check_classes(classes: list[str], references: References, findings: Findings) -> None:
    """A class without true boxes is fine if the labels declare it. Another is likelier a second name of one."""
    own = references.dataset.classes
    declared = [] if references.settings.classes else references.scan.titles
    for name in classes:
        if fold(name) not in map(fold, [*own, *declared, titles.UNKNOWN]) and not name.isdecimal():
            rule = f"A predicted class must be one of the labels' ({some(own, 12)}). Use data.mapping or data.classes."
            findings.problem(rule, f"{name} is predicted")


def arrays(found: list[Found], ids: titles.Ids, references: References, row: int) -> tuple[np.ndarray, ...]:
    """Corners in the label's own pixels, class ids and confidences."""
    kept = [box for box in found if box.title in ids]
    corners = np.array([box.corners for box in kept], float).reshape(-1, 4)
    inside = np.ones(len(kept), bool)
    if crop := references.settings.crop:
        sides = references.dataset.layout[["width", "height"]][row].tolist()
        corners = (corners - [crop.left, crop.top] * 2).clip(0, sides * 2)
        inside = (corners[:, 2:] > corners[:, :2]).all(1)
    numbers, confidences = np.array([ids[b.title] for b in kept], int), np.array([b.confidence for b in kept])
    return corners[inside], numbers[inside], confidences[inside]


def _from_yolo(
    folder: Path, references: References, names: Numbering | None, findings: Findings
) -> Iterator[tuple[int, list[Found]]]:
    tree = Tree(folder, findings)
    files = [file for file in tree.files if ending(file) == ".txt" and not yolo.may_name_classes(file)]
    if not files:
        raise Problem(
            "Predictions must be a COCO results file, or a folder of YOLO text.", f"{folder} has no .txt"
        )
    own = next(iter(yolo.class_names(tree, findings).values()), None)
    names = names or (_numbered(own, 0) if own else usual_numbering(references))
    _say(names, folder, findings)
    for file in files:
        with findings.collecting():
            row = references.predicted_row(file[: -len(".txt")], path := tree.path(file), findings)
            _check_units(references, row, path, shares=True)
            sides, boxes = references.sides(row), yolo.boxes(path, (), scored=True)
            yield (
                row,
                [_found(_title(n, names, path), shares * sides, score, path) for n, shares, score in boxes],
            )


def _from_coco(
    file: Path, references: References, names: Numbering | None, findings: Findings
) -> Iterator[tuple[int, list[Found]]]:
    content, path = read_json(str(file)), str(file)
    with reading(path, _KIND):
        whole = coco.recognises(content)
        results = content["annotations"] if whole else content
        if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
            raise ValueError("it must be a list of objects with image_id, category_id, bbox and score")
        used = {_id(result["image_id"]) for result in results if not result.get("file_name")}
        described = {path: content} if whole else _label_files(references, references.scored)
        files = _image_files(described, used, findings)
        if not (files or all(references.row_of(name, path) is not None for name in used)):
            files = _image_files(_label_files(references, references.held_out[VAL]), used, findings)
        names = names or _own_names(results) or _categories(described) or _guessed(results, references, path)
        _say(names, file, findings)
        rows: dict[str, int] = {}
        for result in results:
            with findings.collecting():
                image = str(result.get("file_name") or files.get(number := _id(result["image_id"]), number))
                if image not in rows:
                    rows[image] = references.predicted_row(image, path, findings)
                    _check_units(references, rows[image], path, shares=False)
                title = _title(_id(result["category_id"]), names, path)
                corners = np.array(shapes.from_corner(*result["bbox"]))
                yield rows[image], [_found(title, corners, float(result["score"]), f"{path}, at {image}")]


def _id(value: Any) -> str:
    """Ids that have been through an array of floats are written as 3.0."""
    return f"{value:.0f}" if isinstance(value, float) and value.is_integer() else str(value)


def _label_files(references: References, rows: np.ndarray) -> CocoFiles:
    """Those that label these rows, and whose ids results may use."""
    labels = (references.items[row].label for row in rows)
    paths = {label.path for label in labels if label and label.read is coco.read_boxes}
    return {path: read_json(path) for path in sorted(paths)}


def _own_names(results: list[dict[str, Any]]) -> Numbering:
    return {_id(one["category_id"]): str(one["category_name"]) for one in results if one.get("category_name")}


def _categories(described: CocoFiles) -> Numbering:
    return dict(pair for content in described.values() for pair in coco.class_titles(content).items())


def _image_files(described: CocoFiles, used: set[str], findings: Findings) -> dict[str, str]:
    """By id. Without a COCO file that has all the ids, they are the images' names, as Ultralytics writes them."""
    listed = [
        (str(image["id"]), str(image["file_name"]))
        for content in described.values()
        for image in content["images"]
    ]
    if not (used and used <= (files := dict(listed)).keys()):
        return {}
    if len(files) < len(listed):
        rule = (
            "An image_id must fit one image. Score against one COCO file, or add `file_name` to the results."
        )
        raise Problem(rule, f"ids repeat in {some(described)}")
    findings.note(f"Images are numbered as in {some(described)}: {min(used)} is {files[min(used)]}.")
    return files


def _label_titles(references: References) -> list[str]:
    """In the order in which a detector trained on these labels would number them."""
    label = references.items[references.scored[0]].label
    if label and label.read is yolo.read_boxes:  # without names, a number is its own title
        return list(label.titles) or [str(number) for number in range(MOST_CLASSES)]
    if references.settings.classes:
        return legend.listed(references.settings.classes)
    if described := _label_files(references, references.scored):
        return list(_categories(described).values())
    return references.dataset.summary()["titles"]


def _guessed(results: list[dict[str, Any]], references: References, path: str) -> Numbering:
    """Tools count from 0 or from 1, and only the first or the last class can tell which."""
    listed, used = _label_titles(references), {_id(result["category_id"]) for result in results}
    fitting = [names for first in (0, 1) if used <= (names := _numbered(listed, first)).keys()]
    if used and len(fitting) == 2:
        raise Problem(
            f"Class numbers may count from 0 or from 1. {_NAME_THEM}", f"{path} has {some(sorted(used), 12)}"
        )
    return fitting[0] if fitting else _numbered(listed, 0)


def _numbered(listed: Iterable[str], first: int) -> Numbering:
    return {str(number): title for number, title in enumerate(listed, first)}


def _say(names: Numbering, path: Path, findings: Findings) -> None:
    if named := [f"{number}={title}" for number, title in names.items() if number != title]:
        findings.note(f"The class numbers of {path.name} are read as {some(named, 16)}.")


def _title(number: str, names: Numbering, path: str) -> str:
    if number not in names:
        raise Problem(f"Each class number needs a class. {_NAME_THEM}", f"{path} has class {number}")
    return names[number]


def _check_units(references: References, row: int, path: str, *, shares: bool) -> None:
    if not references.size(row) and (shares != references.holds_shares(row) or references.settings.crop):
        rule = "Pixels and shares cannot be compared without the images. Give the folder that holds them as LABELS."
        raise Problem(rule, f"{path} with the label of {references.names[row]}")


def _found(title: str, corners: np.ndarray, confidence: float, where: str) -> Found:
    if not 0 <= confidence <= 1:
        raise Problem("A confidence must lie from 0 to 1.", f"{where} has {confidence}")
    if not np.isfinite(corners).all() or (corners[2:] < corners[:2]).any():
        raise Problem("A box needs a finite place, and no negative side.", f"{where} has {corners.tolist()}")
    return Found(title, corners, confidence)
