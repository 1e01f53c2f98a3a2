"""The files that each label one image: which they are, and which image is theirs."""

import re
from collections import defaultdict

from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data.findings import Findings, Problem, count, some
from pupiltune_trainables.data.formats import coco, images, masks, nifti, supervisely, video, voc, yolo
from pupiltune_trainables.data.formats.folders import holds, item_for, read_folder, split_of_list
from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.data.items import Item, Label, ending, stem
from pupiltune_trainables.data.tree import Tree

PAPERWORK = re.compile(r"(?i)(^|/)(readme[^/]*|licen[cs]e[^/]*|dataset\.yaml|meta\.json|key_id_map\.json)$")
_MASK_NAME = re.compile(
    r"(?i)[-_. ](masks?|labels?|labelids|seg|segmentation|annotation|gt)$|^(mask|label)([-_]|(?=\d))"
)
_BOX_READERS = {".json": supervisely.read_boxes, ".xml": voc.read_boxes, ".txt": yolo.read_boxes}


def label_for(path: str, task: TaskName = "segmentation") -> Label:
    if task == "detection":
        if ending(path) not in _BOX_READERS:
            rule = "Detection needs boxes: Pascal VOC, YOLO text, COCO, VGG Image Annotator or Supervisely."
            raise Problem(rule, f"{path} is none of these")
        return Label(path, _BOX_READERS[ending(path)], drawn=True)
    if ending(path) == ".json":
        return Label(path, supervisely.read, drawn=True)
    return Label(path, nifti.read if ending(path) in nifti.ENDINGS else masks.read)


def size_in(label: Label) -> tuple[int, int] | None:
    """The image's height and width, in the formats that give them."""
    tell = {coco.read_boxes: coco.size, voc.read_boxes: voc.size, supervisely.read_boxes: supervisely.size}
    with reading(label.path, "annotations"):
        return tell[label.read](label) if label.read in tell else None


def sort_files(
    tree: Tree, label_folder: str | None, task: TaskName
) -> tuple[dict[str, Item], list[str], list[str]]:
    """Images and videos by file; files that each label one image; all other files."""
    items = {}
    labels: list[str] = []
    others: list[str] = []
    for file in tree.files:
        folder, _, name = file.rpartition("/")
        kind = ending(name)
        if kind in images.ENDINGS:
            is_label = is_mask(file, label_folder)
        elif kind == ".json":
            is_label = ending(stem(name)) in images.ENDINGS or folder.rpartition("/")[2] == "ann"
        else:
            is_label = kind in nifti.ENDINGS
        if task == "detection" and kind in (".xml", ".txt"):
            is_label = not (yolo.may_name_classes(file) or split_of_list(file) or _is_about_the_data(file))
        if is_label and task != "classification":
            usable = task == "segmentation" or kind in _BOX_READERS
            (labels if usable and label_folder in (None, *folder.split("/")) else others).append(file)
        elif kind in images.ENDINGS or kind in video.ENDINGS:
            items[file] = item_for(tree, file, label_folder)
        else:
            others.append(file)
    return items, labels, others


def is_mask(image: str, label_folder: str | None = None) -> bool:
    return holds(image, label_folder) == "labels" or bool(_MASK_NAME.search(stem(image)))


def _is_about_the_data(file: str) -> bool:
    return bool(PAPERWORK.search(file)) or "imagesets" in file.lower().split("/")


def without_mask_word(name: str) -> str:
    return _MASK_NAME.sub("", name)


def _image_stems(label: str) -> list[str]:
    """`a_mask.png` and `a.jpg.json` may label `a.jpg`, and `mask_1.png` may label `image_1.png`."""
    whole = stem(label).casefold()
    stems = [whole, without_mask_word(whole)]
    if found := _MASK_NAME.search(whole):
        stems += [
            whole[: found.start()] + re.sub("[a-z]+", word, found[0]) + whole[found.end() :]
            for word in ("image", "img", "frame")
        ]
    return stems + [stem(name) for name in stems if ending(name) in images.ENDINGS]


def pair(
    items: dict[str, Item], labels: list[str], label_folder: str | None
) -> tuple[dict[str, list[str]], list[str]]:
    """The label files of each image, and the labels that have no image."""
    wanted = {name for label in labels for name in _image_stems(label)}
    by_place, by_stem = defaultdict(list), defaultdict(list)
    for item in items.values():
        if not item.video and (name := item.stem.casefold()) in wanted:
            by_place[item.split, item.place, name].append(item.file)
            by_stem[name].append(item.file)
    paired, orphans = defaultdict(list), []
    for label in labels:
        split, _, place = read_folder(label.rpartition("/")[0], label_folder)
        stems = _image_stems(label)
        fits = [by_place[key] for name in stems if (key := (split, place, name)) in by_place]
        # Labels kept in one folder for all splits or videos are matched by name alone.
        fits += [
            files
            for name in stems
            if len(files := by_stem.get(name, [])) == 1
            and split in (None, items[files[0]].split)
            and not (place and items[files[0]].place)
        ]
        if not fits:
            orphans.append(label)
            continue
        for file in [file for file in fits[0] if ending(file) == ending(stem(label))] or fits[0]:
            paired[file].append(label)
    return paired, orphans


def choose_labels(
    tree: Tree,
    items: dict[str, Item],
    paired: dict[str, list[str]],
    listed: dict[str, Label],
    task: TaskName,
    findings: Findings,
) -> dict[str, tuple[Label, Problem]]:
    """Gives each image a label, and returns the doubtful ones.

    Its own annotation comes first, then one `listed` in a file for many images, then a picture, then NIfTI.
    Of its own annotations, YOLO's comes last.
    """
    passed_over, doubts = [], {}
    owners: dict[str, str] = {}
    for file, labels in paired.items():
        ranks = {
            label: (ending(label) != ".json", ending(label) in (*nifti.ENDINGS, ".txt")) for label in labels
        }
        best = [label for label in labels if ranks[label] == min(ranks.values())]
        items[file].label = chosen = label_for(tree.path(best[0]), task)
        if len(best) > 1:
            kind = "mask" if task == "segmentation" else "file of boxes"
            rule = f"An image must have one {kind}. Set data.label_folder to the folder of those to use."
            doubts[file] = chosen, Problem(rule, f"{tree.path(file)} has {some(best)}")
        elif (owner := owners.setdefault(best[0], file)) != file:
            rule = "A label must fit one image. Rename or remove the others."
            doubts[file] = chosen, Problem(rule, f"{chosen.path} fits {owner} and {file}")
        passed_over += [label for label in labels if label not in best]
    for file, label in listed.items():
        if (own := items[file].label) and own.drawn:
            passed_over.append(label.path)
        else:
            passed_over += [own.path] if own else []
            items[file].label = label
    if passed_over := list(dict.fromkeys(passed_over)):
        others = (
            "other shapes, or else the picture" if task == "segmentation" else "VOC's, YOLO's or the rest"
        )
        findings.note(
            f"Images with labels in two formats use Supervisely's, or else {others}; "
            f"that passes over {count(len(passed_over), 'file')}, such as {passed_over[0]}."
        )
    return doubts
