"""CSV lists of frames: a user's own manifest, or Cataract-1K's published fold lists."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from pupiltune_spaces.errors import suggest
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data.findings import Findings, Problem
from pupiltune_trainables.data.formats import class_labels, folders, images, label_files
from pupiltune_trainables.data.formats.reading import column_key, read_table, whole_number
from pupiltune_trainables.data.items import HALVES, POOL, Item, Label, ending, stem
from pupiltune_trainables.data.tree import Tree

COLUMNS = {
    "image": (
        *("image", "images", "img", "imgs", "image_path", "img_path", "image_file", "image_name"),
        *("file", "filename", "file_name", "path"),
    ),
    "label": (
        *("label", "labels", "mask", "masks", "label_path", "mask_path"),
        *("label_file", "mask_file", "label_name", "mask_name"),
    ),
    "group": (
        *("group", "group_id", "patient", "patient_id", "patientid", "subject", "subject_id"),
        *("case", "case_id", "caseid", "video", "video_id", "videoid"),
    ),
    "split": ("split", "subset", "set", "partition"),
}
_CLASS_COLUMNS = {
    "image": (*COLUMNS["image"], "image_id", "scan"),
    "label": ("label", "labels", "class", "class_name", "diagnosis", "category", "target", "grade"),
    **{half: (f"label_{half}", f"{half}_label", f"class_{half}", f"{half}_class", half) for half in HALVES},
}
Columns = dict[str, tuple[str, ...]]  # the headers that may serve as each of ours
_NOTHING = {"", "na", "n/a", "nan", "none", "null", "-", "#n/a"}
_FAILED_FORMULA = re.compile(r"#[^\W\d][\w/]*[!?]")  # as #REF! and #NAME?
_ROW_NUMBERS = re.compile(r"|unnamed_\d+")


def columns_for(task: TaskName, attribute: str | None) -> Columns:
    if task != "classification":
        return dict(COLUMNS)
    return COLUMNS | _CLASS_COLUMNS | ({"label": (column_key(attribute),)} if attribute else {})


def _columns(row: dict[str, str], known: Columns) -> dict[str, str]:
    """The header that serves as each of our columns."""
    found = {role: [name for name in names if name in row] for role, names in known.items()}
    return {role: names[0] for role, names in found.items() if names}


def recognises(path: str, known: Columns) -> bool:
    if stem(path).lower() == "manifest":
        return True
    _, row = next(read_table(path, known["image"]), (0, {}))
    return len(_columns(row, known)) > 1 or (bool(row) and folders.split_in(stem(path)) is not None)


def read(
    path: str,
    tree: Tree,
    found: dict[str, Item],
    absent: list[str],
    task: TaskName,
    attribute: str | None,
    findings: Findings,
) -> Iterator[Item]:
    """The listed frames. `found` holds what the folders say; files that are not there go to `absent`."""
    line, known = 0, columns_for(task, attribute)
    for line, row in read_table(path, known["image"]):
        with findings.collecting():
            where, columns = f"{path}, line {line}", _columns(row, known)
            cells = {role: row[name] for role, name in columns.items() if row[name].lower() not in _NOTHING}
            if "image" not in cells:
                raise Problem("Each row of a manifest must name an image. Fill in or remove these.", where)
            if failed := next(filter(_FAILED_FORMULA.fullmatch, cells.values()), None):
                raise Problem(
                    "A spreadsheet's formula has failed. Mend these cells.", f"{where} has {failed}"
                )
            hint = cells.get("split", "").casefold()
            endings = [""] if ending(cells["image"]) in images.ENDINGS else ["", *sorted(images.ENDINGS)]
            files = (tree.find(cells["image"] + end, path, hint, found.__contains__) for end in endings)
            if (file := next(filter(None, files), None)) is None:
                absent.append(f"{where}: {cells['image']}")
                continue
            item = replace(found.get(file) or folders.item_for(tree, file), group=cells.get("group"))
            item.tags = {
                name: value
                for name, value in row.items()
                if name not in columns.values() and not _ROW_NUMBERS.fullmatch(name)
            }
            if "split" in cells:
                item.split = _split(cells["split"], where)
            elif "split" not in columns:
                item.split = folders.split_in(stem(path)) or item.split
            if task == "classification":
                if attribute and "label" not in columns:
                    rule = "data.attribute must name the manifest's column of classes."
                    raise Problem(rule, f"{path} has no {attribute}. {suggest(attribute, row)}")
                item.label = _class_label(row, columns, path, item.label, findings)
            elif "label" in cells and not ending(cells["label"]):
                rule = (
                    "A manifest's `label` column must name mask files. If it holds classes, set "
                    "data.task=classification. Or rename it, or set data.manifest=[] to pass the list over."
                )
                raise Problem(rule, f"{where} has {cells['label']}")
            elif "label" in cells and (
                label := tree.find(cells["label"], path, hint, partial(_may_label, file))
            ):
                item.label = label_files.label_for(tree.path(label), task)
            elif "label" in cells and not (item.label and ending(item.label.path) == ".json"):
                absent.append(f"{where}: {cells['label']}")
                continue
            elif "label" in cells:
                findings.note(
                    f"Masks that {stem(path)} names and that are missing are drawn from the annotations."
                )
            elif "label" in columns:
                item.label = None
            if item.video and item.label:
                raise Problem("A video cannot have a label. List its labelled frames as images.", where)
            if item.split == POOL:
                item.label = None
            yield item
    if not line:
        rule = "A manifest needs a header with an `image` column, and a row for each frame."
        findings.problem(rule, f"{path} has none")


def _class_label(
    row: dict[str, str], columns: dict[str, str], path: str, by_folder: Label | None, findings: Findings
) -> Label | None:
    roles = HALVES if columns.keys() >= set(HALVES) else ("label",)
    if roles[0] not in columns:
        return by_folder
    cells = [row[columns[role]] for role in roles]
    if "-" in cells:
        findings.warn(f"A class of `-` in {path} counts as unlabelled. If it means negative, write that.")
    # `none` is a usual grade.
    titles = ("" if cell.lower() in _NOTHING - {"none"} else whole_number(cell) for cell in cells)
    return class_labels.label(path, *titles)


def _may_label(image: str, file: str) -> bool:
    return file != image and (stem(file) != stem(image) or folders.holds(file) != "images")


def _split(written: str, where: str) -> str:
    if written.lower() not in folders.SPLIT_WORDS:
        mend = suggest(written.lower(), set(folders.SPLIT_WORDS.values()))
        raise Problem("A split must be train, val, test or unlabeled.", f"{where} has {written}. {mend}")
    return folders.SPLIT_WORDS[written.lower()]
