"""The files of labels that are given by themselves, as to `score`: one file, or a folder, with or without images."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.formats import folders, images, label_files, yolo
from pupiltune_trainables.data.items import ending, stem
from pupiltune_trainables.data.tree import Tree

_IMAGE_FOLDERS = ("images", "JPEGImages", "img")


class LabelTree(Tree):
    """If there are no images, those that the labels name are listed as though they were there."""

    def __init__(self, path: Path, task: TaskName, findings: Findings) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        path, self._findings = path.resolve(), findings
        if path.is_file():
            self.root, self.files = str(path.parent), [path.name]
        else:
            root, parts = _with_images(path) if task == "detection" else (path, [path])
            self.root = str(root)
            found = [part / file for part in parts for file in Tree(part, findings).files]
            found += _name_lists(path) if any(file.suffix == ".txt" for file in found) else []
            self.files = sorted(
                {
                    file.relative_to(root).as_posix() if file.is_relative_to(root) else str(file)
                    for file in found
                }
            )
        self._imagines = not any(ending(file) in images.ENDINGS for file in self.files)
        if self._imagines and task == "detection":
            _, labels, _ = label_files.sort_files(self, None, task)
            self.files += [
                _image_of(file) for file in labels if ending(file) != ".json" or ending(stem(file))
            ]

    def find(self, written: str, listed_in: str, hint: str | None, fits: Callable[[str], bool]) -> str | None:
        if (file := super().find(written, listed_in, hint, fits)) or not self._imagines:
            return file
        folder = posixpath.dirname(listed_in.removeprefix(self.root))
        file = posixpath.normpath(f"{folder}/{written.strip()}".replace("\\", "/")).lstrip("/")
        return file if ending(file) in images.ENDINGS else None


def _with_images(folder: Path) -> tuple[Path, list[Path]]:
    """`test/labels` has its images in `test/images`, and `labels/test` in `images/test`."""
    for labels in (folder, folder.parent):
        for name in _IMAGE_FOLDERS if folders.read_folder(labels.name).holds == "labels" else ():
            if (twin := labels.parent / name / folder.relative_to(labels)).is_dir():
                return labels.parent, [folder, twin]
    return folder, [folder]


def _name_lists(folder: Path) -> list[Path]:
    """YOLO keeps its class names at the top of the dataset."""
    above = (
        up / name for up in folder.parents[:2] for name in ("data.yaml", "dataset.yaml", *yolo.NAME_LISTS)
    )
    return [file for file in above if file.is_file()]


def _image_of(label: str) -> str:
    """In a folder of its own, since a picture among the labels would be taken for a mask."""
    found = folders.read_folder(posixpath.dirname(label))
    name = stem(label) if ending(stem(label)) in images.ENDINGS else f"{stem(label)}.png"
    return posixpath.join(found.split or "", *found.place, name)
