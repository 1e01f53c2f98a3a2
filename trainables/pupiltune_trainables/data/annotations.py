"""The files that describe many images: COCO, VGG Image Annotator and manifests."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from pupiltune_spaces.data import Source
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data.findings import Findings, Problem, count
from pupiltune_trainables.data.formats import coco, folders, manifest, via, voc, yolo
from pupiltune_trainables.data.formats.reading import read_json, reading
from pupiltune_trainables.data.items import Item, Label, ending, stem
from pupiltune_trainables.data.tree import Tree


class AnnotationFiles:
    """Gathers `labels` by image, and the listed images that are `absent`."""

    def __init__(
        self, tree: Tree, source: Source, items: dict[str, Item], task: TaskName, findings: Findings
    ) -> None:
        self._task = task
        self._tree, self._source, self._items, self._findings = tree, source, items, findings
        self._columns = manifest.columns_for(task, source.attribute)
        self.labels: dict[str, Label] = {}
        self.titles: list[str] = []
        self.manifests: list[str] = []
        self.absent: list[str] = []

    def read(self, file: str) -> bool:
        """False if the file is none of these."""
        path, kind = self._tree.path(file), ending(file)
        if kind not in (".json", ".csv", ".tsv") or (kind == ".json" and self._task == "classification"):
            return False
        boxes = self._task == "detection"
        with self._findings.collecting():
            content: Any = read_json(path) if kind == ".json" else via.from_csv(path)
            if coco.recognises(content):
                with reading(path, coco.KIND):
                    self.titles += coco.titles(content).values()
                self._attach(coco.labels(content, path, boxes=boxes), file)
                if boxes and (crowds := sum(map(coco.is_crowd, content["annotations"]))):
                    self._findings.warn(
                        f"Left out, since they mark crowds: {count(crowds, 'box')} in {path}."
                    )
            elif via.recognises(content) and self._task != "classification":
                labels = list(via.labels(content, path, self._source.attribute, boxes=boxes))
                self._attach(labels, file)
                titles = [title for _, label in labels for title, _ in label.entry]
                if 0 < (unnamed := titles.count(via.UNNAMED)) < len(titles):
                    self._findings.warn(
                        f"Without a class, and so titled {via.UNNAMED}: {count(unnamed, 'shape')} in {path}."
                    )
                with reading(path, via.KIND):
                    if not boxes and via.has_only_rectangles(label for _, label in labels):
                        self._findings.warn(
                            f"{path} holds only rectangles. If they are boxes, set data.task=detection."
                        )
            elif kind != ".json" and "/" not in file and manifest.recognises(path, self._columns):
                self.manifests.append(path)
                return self._source.manifest is None
            else:
                return False
        return True

    def refuse_boxes(self, files: list[str]) -> None:
        """Says why a folder of boxes has no labels for segmentation."""
        for kind, title, recognises in (
            (".xml", "Pascal VOC", voc.recognises),
            (".txt", "YOLO", yolo.recognises),
        ):
            paths = (self._tree.path(file) for file in files if ending(file) == kind)
            with suppress(Problem):  # a file that cannot be read is none of these
                if path := next(filter(recognises, paths), None):
                    self._findings.problem(coco.BOXES, f"{path} holds {title} boxes")
                    return

    def _attach(self, labels: Iterable[tuple[str, Label]], annotations: str) -> None:
        split = folders.split_in(stem(annotations))
        filed_under = folders.read_folder(annotations.rpartition("/")[0]).split
        hint = stem(annotations).rpartition("_")[2].casefold()  # instances_val2017.json is for val2017/
        for written, label in labels:
            if (file := self._tree.find(written, label.path, hint, self._items.__contains__)) is None:
                self.absent.append(f"{label.path}: {written}")
                continue
            if (earlier := self.labels.setdefault(file, label)).entry != label.entry:
                rule = "An image must be annotated once. Remove the export that is out of date."
                self._findings.problem(rule, f"{written} differs between {earlier.path} and {label.path}")
            item = self._items.setdefault(file, folders.item_for(self._tree, file))
            if earlier is not label and split and item.split not in (None, split):
                rule = "An image must be in one split. Remove it from one of the files."
                self._findings.problem(rule, f"{written} is in {earlier.path} and {label.path}")
            item.split = split or item.split or filed_under
