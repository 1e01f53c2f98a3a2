"""The files that describe many images: COCO, VGG Image Annotator and manifests."""

from collections.abc import Iterable
from typing import Any

from pupiltune_spaces.data import Source
from pupiltune_trainables.data import limits
from pupiltune_trainables.data.findings import Findings, Problem
from pupiltune_trainables.data.formats import coco, folders, manifest, via
from pupiltune_trainables.data.formats.reading import read_json, reading
from pupiltune_trainables.data.items import Item, Label, ending, stem
from pupiltune_trainables.data.tree import Tree


class AnnotationFiles:
    """Gathers `labels` by image, and the listed images that are `absent`."""

    def __init__(self, tree: Tree, source: Source, items: dict[str, Item], findings: Findings) -> None:
        self._tree, self._source, self._items, self._findings = tree, source, items, findings
        self.labels: dict[str, Label] = {}
        self.titles: list[str] = []
        self.manifests: list[str] = []
        self.absent: list[str] = []

    def read(self, file: str) -> bool:
        """False if the file is none of these."""
        path, kind = self._tree.path(file), ending(file)
        if kind not in (".json", ".csv", ".tsv"):
            return False
        with self._findings.collecting():
            content: Any = read_json(path) if kind == ".json" else via.from_csv(path)
            if coco.recognises(content):
                with reading(path, coco.KIND):
                    self.titles += coco.titles(content).values()
                self._attach(coco.labels(content, path), file)
            elif via.recognises(content):
                self._attach(via.labels(content, path, self._source.attribute), file)
            elif kind != ".json" and "/" not in file and manifest.recognises(path):
                self.manifests.append(path)
                return self._source.manifest is None
            else:
                return False
        return True

    def refuse_boxes(self, files: list[str]) -> None:
        """Says why a folder of Pascal VOC annotations has no labels."""
        if path := next((self._tree.path(file) for file in files if ending(file) == ".xml"), None):
            with self._findings.collecting(), reading(path, "XML"):
                if b"<bndbox>" in limits.read_bytes(path):
                    raise Problem(coco.BOXES, f"{path} holds Pascal VOC boxes")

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
