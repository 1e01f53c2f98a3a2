"""Draws eyes with boxed lesions, and scans of open and closed angles, for the tests and the benchmarks."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pupiltune_spaces.files import write_text
from pupiltune_trainables.data.generated_files import write_dataset_yaml, write_png

# The colour of each class, and its share of the lesions. The names are the slit-lamp paper's; the looks are not.
_LESIONS = {
    "cataract": ((245, 245, 225), 0.3),
    "keratitis": ((240, 210, 30), 0.2),
    "pigmented naevus": ((20, 12, 10), 0.06),
    "intraocular lens": ((40, 70, 235), 0.11),
    "corneal dystrophy": ((215, 60, 225), 0.11),
    "subconjunctival haemorrhage": ((205, 25, 35), 0.11),
    "ocular trauma": ((60, 220, 90), 0.11),
}
LESIONS, ANGLES = list(_LESIONS), ["open", "closed"]
RARE, UNKNOWN = "pigmented naevus", "ocular trauma"


def write_lesions(
    folder: Path,
    *,
    images: dict[str, int],
    shape: tuple[int, int] = (64, 64),
    multiple: float = 0.3,
    labeled_every: int = 1,
    seed: int = 0,
) -> None:
    """A patient an image, in COCO files. `images` counts them per folder: a split, `unlabeled`, or "" for no split.

    The share `multiple` has two or three lesions. Of the training images, one in `labeled_every` is labelled.
    """
    categories = [{"id": number, "name": name} for number, name in enumerate(LESIONS, 1)]
    files: dict[str, dict[str, list[Any]]] = {}
    for number, (split, index, labeled) in enumerate(_places(images, labeled_every), 1):
        random = np.random.default_rng([seed, number])
        ids = random.choice(len(LESIONS), 3, p=[share for _, share in _LESIONS.values()])
        ids = ids[: random.integers(2, 4) if random.random() < multiple else 1]
        if (turn := index // (labeled_every if split == "train" else 1)) < len(LESIONS):
            ids = np.array([turn])  # so that even a small split shows every class
        image, boxes = _eye(shape, ids, random)
        write_png(folder / split / "images" / (name := f"patient{number:04}.png"), image)
        if labeled:
            coco = files.setdefault(split, {"images": [], "annotations": [], "categories": categories})
            coco["images"].append({"id": number, "file_name": name, "height": shape[0], "width": shape[1]})
            for lesion, box in zip(ids.tolist(), boxes, strict=True):
                about = {"id": len(coco["annotations"]) + 1, "image_id": number, "category_id": lesion + 1}
                coco["annotations"].append(about | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    for split, coco in files.items():
        write_text(folder / split / "boxes.json", json.dumps(coco))
    write_dataset_yaml(folder, {"task": "detection", "classes": LESIONS})


def write_scans(
    folder: Path,
    *,
    patients: dict[str, int],
    scans: int = 2,
    shape: tuple[int, int] = (64, 64),
    halves: bool = False,
    labeled_every: int = 1,
    seed: int = 0,
) -> None:
    """`scans` images a patient, in class folders. `patients` counts them as `images` does in `write_lesions`.

    With `halves`, a scan is twice as wide and shows two angles, whose classes a manifest lists.
    """
    rows = [["image", "left", "right"]]
    for number, (split, index, labeled) in enumerate(_places(patients, labeled_every), 1):
        random = np.random.default_rng([seed, number])
        usual, light = index // (labeled_every if split == "train" else 1) % 2, random.uniform(150, 230)
        for scan in range(scans):
            ids = [usual, usual ^ int(random.random() < 0.25)][: 1 + halves]
            sides = [_angle(shape, bool(closed), light, random) for closed in ids]
            place = "images" if halves else ANGLES[usual] if labeled else "unlabeled" * (split != "unlabeled")
            file = Path(split, place, f"patient{number:04}_{scan}.png")
            write_png(folder / file, np.hstack([sides[0], sides[1][:, ::-1]]) if halves else sides[0])
            rows.append([file.as_posix(), *(ANGLES[closed] if labeled else "" for closed in ids)])
    if halves:
        with (folder / "manifest.csv").open("w", newline="") as manifest:
            csv.writer(manifest).writerows(rows)
    write_dataset_yaml(
        folder, {"task": "classification", "classes": ANGLES} | ({"halves": True} if halves else {})
    )


def _places(counts: dict[str, int], labeled_every: int) -> Iterator[tuple[str, int, bool]]:
    for split, count in counts.items():
        for index in range(count):
            yield split, index, split != "unlabeled" and (split != "train" or index % labeled_every == 0)


def _eye(
    shape: tuple[int, int], ids: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, list[list[int]]]:
    """An RGB image, and each lesion's x, y, width and height. Several lesions lie in different quarters."""
    sides = np.array(shape[::-1])
    image = np.empty((*shape, 3), np.float32)
    image[:] = np.array([196, 160, 150]) * random.uniform(0.85, 1.1, 3)
    centre = (sides * random.normal(0.5, 0.05, 2)).astype(int).tolist()
    cv2.circle(
        image, centre, round(0.4 * min(shape)), random.uniform((80, 80, 70), (130, 125, 150)).tolist(), -1
    )
    boxes = []
    for lesion, quarter in zip(ids, random.permutation(4), strict=False):
        room = sides // 2 if len(ids) > 1 else sides
        size = (sides * random.uniform(0.25, 0.45, 2)).astype(int)
        x, y = (random.integers(0, room - size + 1) + (sides - room) * divmod(quarter, 2)).tolist()
        width, height = size.tolist()
        down, across = np.ogrid[:height, :width]
        inside = np.hypot((2 * down + 1) / height - 1, (2 * across + 1) / width - 1) <= 1
        image[y : y + height, x : x + width][inside] = _LESIONS[LESIONS[lesion]][0] + random.normal(0, 10, 3)
        boxes.append([x, y, width, height])
    return _grainy(image, 6, random), boxes


def _angle(shape: tuple[int, int], closed: bool, light: float, random: np.random.Generator) -> np.ndarray:
    """The cornea and the iris as two bright bands that meet on the left."""
    sides = np.array(shape[::-1])
    image = np.full((*shape, 3), 25, np.float32)
    apex, cornea = random.normal((0.15, 0.7), 0.03), random.normal(42, 3)
    for degrees in (cornea, cornea - (random.uniform(0, 12) if closed else random.uniform(28, 50))):
        end = apex + np.array([np.cos(np.radians(degrees)), -np.sin(np.radians(degrees))])
        start, stop = ((point * sides).astype(int).tolist() for point in (apex, end))
        cv2.line(image, start, stop, (light,) * 3, max(1, min(shape) // 10))
    return _grainy(image, 12, random)


def _grainy(image: np.ndarray, grain: float, random: np.random.Generator) -> np.ndarray:
    noise = grain * random.standard_normal((*image.shape[:2], 1), np.float32)
    return (cv2.GaussianBlur(image, (0, 0), len(image) / 128) + noise).clip(0, 255).astype(np.uint8)
