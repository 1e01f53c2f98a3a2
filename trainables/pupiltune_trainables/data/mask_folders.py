"""A folder of predicted masks beside a folder of labels, read by the same rules as a dataset's masks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pupiltune_spaces.data import DataSettings, Source
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data import classes, groups, limits
from pupiltune_trainables.data.census import Census
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.fitting import cropped
from pupiltune_trainables.data.formats import folders, images, label_files
from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.data.items import TEST, Frame, Item, ending, stem
from pupiltune_trainables.data.layers import IGNORE, Canvas, Layer
from pupiltune_trainables.data.mirror import local_folder
from pupiltune_trainables.data.scan import Scan
from pupiltune_trainables.data.tree import Tree


@dataclass(frozen=True)
class _Pair:
    frame: Frame
    canvas: Canvas
    label: list[Layer]
    prediction: list[Layer]


class MaskFolders:
    """`settings.path` is the folder of labels. One InputError lists every problem of the two folders."""

    def __init__(self, predictions: Path, settings: DataSettings) -> None:
        assert settings.path
        self._settings, findings = settings, Findings()
        labels, predicted = _masks(local_folder(settings.path), findings), _masks(predictions, findings)
        self._pairs: list[_Pair] = []
        self._censuses = Census(), Census()
        for name, item in labels.items():
            if name not in predicted:
                findings.problem("Each label needs a prediction of the same name. Add it.", item.path)
                continue
            with findings.collecting():
                self._pairs.append(self._read(name, item, predicted[name]))
        findings.raise_problems(f"{predictions} with {settings.path}")
        if extra := len(predicted) - len(labels):
            findings.note(f"Not scored, for want of a label: {count(extra, 'prediction')}.")
        scan = Scan(settings, settings.path.name, list(labels.values()), [])
        groups.assign([pair.frame for pair in self._pairs], scan, findings)
        self.classes, (self._label_painter,) = classes.resolve([scan], self._censuses[:1], settings, findings)
        # A tool predicts the classes' ids, unless the user has spelled out what each value means.
        spelled = isinstance(settings.classes, dict) or isinstance(settings.mapping, dict)
        source = settings if spelled else Source(classes=self.classes, ignore=settings.ignore)
        scans = [scan, Scan(source, predictions.name, [], [])]
        self._prediction_painter = classes.resolve(scans, self._censuses, settings, again := Findings())[1][1]
        self._volumes = [groups.volume(pair.frame, settings.volume, findings) for pair in self._pairs]
        findings.raise_problems(str(settings.path))
        again.raise_problems(str(predictions))
        self.notes = findings.notes

    def _read(self, name: str, label: Item, prediction: Item) -> _Pair:
        with reading(label.path, "masks"):
            picture = images.decode(limits.read_bytes(label.path), label.path)
        height, width = picture.height, picture.width
        kept = cropped(self._settings.crop, height, width, label.path)
        canvas, layers = Canvas(label.path, height, width, kept, self._settings.threshold), []
        for item, census in zip((label, prediction), self._censuses, strict=True):
            mask = label_files.label_for(item.path)
            layers.append(mask.read(mask, canvas))
            census.add(name, mask, {layer.name: int(np.diff(layer.edges)[::2].sum()) for layer in layers[-1]})
        image = Item(label.root, f"{name}.png", label.place, TEST)
        return _Pair(Frame(image, 0, 0, 0, name, True, TEST), canvas, *layers)

    def __iter__(self) -> Iterator[tuple[dict[str, Any], np.ndarray, np.ndarray]]:
        """Each image's names, its predicted mask and its label."""
        for pair, volume in zip(self._pairs, self._volumes, strict=True):
            shape = pair.canvas.kept_shape
            prediction = _painted(self._prediction_painter, pair.prediction, shape)
            prediction[prediction == IGNORE] = 0
            names = {"image": pair.frame.name, "group": pair.frame.group, "volume": volume}
            yield names, prediction, _painted(self._label_painter, pair.label, shape)


def _painted(painter: classes.Painter, layers: list[Layer], shape: tuple[int, ...]) -> np.ndarray:
    runs = painter.runs(layers, False, shape[0] * shape[1])
    return np.repeat(runs["value"], runs["length"]).reshape(shape)


def _masks(folder: Path, findings: Findings) -> dict[str, Item]:
    """By the name of the image that each belongs to."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder that exists. Check the path.")
    tree, found = Tree(folder.resolve(), findings), dict[str, Item]()
    for file in tree.files:
        if ending(file) in images.ENDINGS:
            item = folders.item_for(tree, file)
            if (earlier := found.setdefault(label_files.without_mask_word(stem(file)), item)) is not item:
                findings.problem("Each mask needs a name of its own.", f"{earlier.path} and {item.path}")
    if not found:
        raise InputError(f"{folder} holds no masks. They must be PNG, TIFF or BMP files.")
    return found
