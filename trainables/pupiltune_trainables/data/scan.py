"""Finds a source's images, videos and labels, without decoding any of them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pupiltune_spaces.data import DataSettings, Source
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data.annotations import AnnotationFiles
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.formats import class_labels, folders, label_files, manifest, split_lists, yolo
from pupiltune_trainables.data.items import POOL, Item, ending, stem
from pupiltune_trainables.data.mirror import local_folder
from pupiltune_trainables.data.tree import Tree


@dataclass
class Scan:
    source: Source
    name: str
    items: list[Item]
    titles: list[str]  # the classes that the annotation files declare, in their order
    task: TaskName = "segmentation"


def scan(source: Source, settings: DataSettings, findings: Findings, tree: Tree | None = None) -> Scan:
    assert source.path is not None
    tree = tree or _tree(source.path, findings)
    root, task = Path(tree.root), settings.task
    items, labels, others = label_files.sort_files(tree, source.label_folder, task)
    paired, orphans = label_files.pair(items, labels, source.label_folder)
    reader = AnnotationFiles(tree, source, items, task, findings)
    if source.split == POOL:  # its labels would not be used, so nothing in them is a problem
        others = [file for file in others if ending(file) != ".json"]
    unread = [file for file in others if not label_files.PAPERWORK.search(file) and not reader.read(file)]
    # ann/train.json looks like the label of train.png until it is read.
    orphans = [file for file in orphans if ending(stem(file)) or not reader.read(file)]
    loose = [file for file in orphans if _is_loose_text(file, source)]
    unread += loose
    absent = [tree.path(file) for file in sorted({*orphans} - {*loose})]
    doubts = label_files.choose_labels(tree, items, paired, reader.labels, task, findings)
    folders.split_by_names(items.values(), findings)
    titles = reader.titles
    if task == "classification":
        titles = class_labels.from_folders(items.values(), source)
    elif task == "detection":
        read = split_lists.apply(unread, items.values(), tree, absent, findings)
        lists = yolo.class_names(tree, findings)
        titles += [name for names in lists.values() for name in names]
        unread = [file for file in unread if file not in read and file not in lists]
    manifests = reader.manifests
    if source.manifest is not None:
        manifests = [_locate(name, root) for name in source.manifest]
    if manifests:
        absent = []  # a manifest may pair files whose names differ
        kept = _listed(manifests, tree, items, absent, task, source.attribute, findings)
    else:
        kept = _without_strays(items.values(), source, findings)
    if task == "classification":
        kept = _whole_or_halved(kept, settings, findings)
    for item in kept:
        if (doubt := doubts.get(item.file)) and item.label is doubt[0]:  # unless a manifest has settled it
            findings.problem(doubt[1].rule, doubt[1].detail)
    _report_absent(absent + reader.absent, source, findings)
    if task == "detection":
        yolo.name_classes(kept, lists, tree)
    _tag(kept, source, findings)
    if task == "segmentation" and source.split != POOL and not any(item.label for item in kept):
        reader.refuse_boxes(unread)
    if unread := [file for file in unread if tree.path(file) not in manifests]:
        kinds = Counter(ending(file) or "no ending" for file in unread)
        findings.note(
            f"Not read: {some([f'{n:,} × {kind}' for kind, n in kinds.items()], 6)}, such as {unread[0]}."
        )
    for item in kept if source.split else []:
        item.split, item.label = source.split, None if source.split == POOL else item.label
    if not kept:
        rule = "A data folder must hold images or videos, as in train/images and train/labels."
        findings.problem(rule, f"{root} has none that can be used")
    return Scan(source, source.name or root.name, sorted(kept, key=lambda item: item.file), titles, task)


def _tree(path: Place, findings: Findings) -> Tree:
    if not (root := local_folder(path)).is_dir():
        raise InputError(f"The data folder {path} is not a folder that exists. Check the path.")
    return Tree(root, findings)


def _is_loose_text(file: str, source: Source) -> bool:
    """Text or XML that has no image, and lies in no folder of labels, is taken for something else."""
    return ending(file) in (".txt", ".xml") and folders.holds(file, source.label_folder) != "labels"


def _whole_or_halved(items: list[Item], settings: DataSettings, findings: Findings) -> list[Item]:
    if settings.halves:
        return list(class_labels.halved(items))
    if label := next((item.label for item in items if item.label and len(item.label.titles) > 1), None):
        rule = "A class for each half needs data.halves=true. Set it, or keep one column of classes."
        findings.problem(rule, f"{label.path} has a column for the left and one for the right")
    return items


def _tag(items: list[Item], source: Source, findings: Findings) -> None:
    for name, pattern in (source.tags or {}).items():
        matches = [(item, found) for item in items if (found := re.search(pattern, item.file))]
        for item, found in matches:
            item.tags = (item.tags or {}) | {name: found[1 if found.re.groups else 0] or ""}
        if items and not matches:
            findings.warn(f"data.tags: '{pattern}' for {name} matches no file, such as {items[0].file}.")


def _locate(name: str, root: Path) -> str:
    written = Path(name.replace("\\", "/")).expanduser()
    for path in (root / written, written):
        if path.is_file():
            return str(path.absolute())
    raise InputError(f"data.manifest names {name}, which is in neither {root} nor the current folder.")


def _listed(
    manifests: list[str],
    tree: Tree,
    items: dict[str, Item],
    absent: list[str],
    task: TaskName,
    attribute: str | None,
    findings: Findings,
) -> list[Item]:
    listed: dict[str, Item] = {}
    for path in manifests:
        with findings.collecting():
            for item in manifest.read(path, tree, items, absent, task, attribute, findings):
                if listed.setdefault(item.file, item) != item:
                    rule = (
                        "A frame must be listed once. Remove the repeats, "
                        "or set data.manifest to the lists of one fold: [a_train.csv, a_test.csv]."
                    )
                    findings.problem(rule, f"{path} lists {item.file} again")
    masks = {item.label.path for item in listed.values() if item.label}
    rest = [item for item in items.values() if item.file not in listed and item.path not in masks]
    findings.note(f"Frames as listed in {some([Path(path).name for path in manifests])}.")
    if left := [item.file for item in rest if item.split != POOL]:
        findings.note(f"Left out, since no list names them: {count(len(left), 'image')}, such as {left[0]}.")
    return [*listed.values(), *(item for item in rest if item.split == POOL)]


def _without_strays(items: Iterable[Item], source: Source, findings: Findings) -> list[Item]:
    """Where the labelled images lie in image folders, pictures elsewhere are previews or figures."""

    def in_image_folder(item: Item) -> bool:
        return folders.holds(item.file, source.label_folder) == "images"

    items = list(items)
    labeled = [item for item in items if item.label]
    if not labeled or not all(map(in_image_folder, labeled)):
        return items
    strays = {item.file: None for item in items if item.split != POOL and not in_image_folder(item)}
    if strays:
        findings.note(
            f"Left out, since they are in neither an images/ nor an unlabeled/ folder: "
            f"{count(len(strays), 'picture')}, such as {next(iter(strays))}."
        )
    return [item for item in items if item.file not in strays]


def _report_absent(absent: list[str], source: Source, findings: Findings) -> None:
    if source.missing == "error":
        rule = (
            "Each label needs its image, and each listed file must exist. Add them, or set data.missing=skip."
        )
        for detail in absent:
            findings.problem(rule, detail)
    elif absent:
        findings.note(f"Skipped for a missing file: {count(len(absent), 'frame')}, such as {absent[0]}.")
