"""One set of boxes, saved as each annotation tool saves it."""

import csv
import io
import json
from pathlib import Path

import numpy as np

from data.samples import ALL, HEIGHT, WIDTH, picture, row_of, save

NAMES = ["cyst", "naevus", "ulcer"]


def drawn(name: str) -> list[tuple[str, int, int, int, int]]:
    """Class, x, y, width and height."""
    random = np.random.default_rng(list(name.encode()))
    return [
        (title, *random.integers(2, 24, 2).tolist(), *random.integers(8, 20, 2).tolist()) for title in NAMES
    ]


def voc_text(boxes, size=(HEIGHT, WIDTH)) -> str:
    objects = "".join(
        f"<object><name>{title}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
        for title, x, y, w, h in boxes
    )
    return (
        f"<annotation><size><width>{size[1]}</width><height>{size[0]}</height></size>{objects}</annotation>"
    )


def yolo_text(boxes, names=NAMES) -> str:
    return "".join(
        " ".join(
            map(
                str,
                [names.index(title), (x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT, *rest],
            )
        )
        + "\n"
        for title, x, y, w, h, *rest in boxes
    )


def coco_content(boxes_of: dict, *, outlines: bool = False) -> dict:
    shapes = [(image, box) for image, boxes in enumerate(boxes_of.values(), 100) for box in boxes]
    return {
        "info": {},
        "images": [
            {"id": image, "file_name": f"{name}.png", "height": HEIGHT, "width": WIDTH}
            for image, name in enumerate(boxes_of, 100)
        ],
        "categories": [{"id": 5 + 2 * at, "name": name} for at, name in enumerate(NAMES)],
        "annotations": [
            {
                "id": at,
                "image_id": image,
                "category_id": 5 + 2 * NAMES.index(title),
                "iscrowd": 0,
                "area": w * h,
            }
            | ({"segmentation": [[x, y + 1, x + w, y, x + 2, y + h]]} if outlines else {"bbox": [x, y, w, h]})
            for at, (image, (title, x, y, w, h)) in enumerate(shapes, 1)
        ],
    }


def via_content(boxes_of: dict) -> dict:
    def shape(title, x, y, w, h):
        kinds = {
            "cyst": {"name": "rect", "x": x, "y": y, "width": w, "height": h},
            "naevus": {
                "name": "polygon",
                "all_points_x": [x, x + w, x + 2],
                "all_points_y": [y + 1, y, y + h],
            },
            "ulcer": {
                "name": "ellipse",
                "cx": x + w / 2,
                "cy": y + h / 2,
                "rx": h / 2,
                "ry": w / 2,
                "theta": np.pi / 2,
            },
        }
        return {"shape_attributes": kinds[title], "region_attributes": {"lesion": title}}

    return {
        name: {"filename": f"{name}.png", "regions": [shape(*box) for box in boxes]}
        for name, boxes in boxes_of.items()
    }


def via_csv(boxes_of: dict) -> str:
    rows = [["filename", "region_shape_attributes", "region_attributes"]]
    for file in via_content(boxes_of).values():
        rows += [[file["filename"], *map(json.dumps, region.values())] for region in file["regions"]]
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def write(root: Path, kind: str, frames=ALL) -> Path:
    for split in dict.fromkeys(split for split, _ in frames):
        boxes_of = {name: drawn(name) for own, name in frames if own == split}
        places = {"voc": "JPEGImages", "ultralytics": f"images/{split}", "darknet": "obj"}
        for name, boxes in boxes_of.items():
            save(root / places.get(kind, split) / f"{name}.png", picture(name))
            if kind == "voc":
                save(root / f"Annotations/{name}.xml", voc_text(boxes))
            elif kind in ("ultralytics", "darknet"):
                save(root / places[kind].replace("images", "labels") / f"{name}.txt", yolo_text(boxes))
        match kind:
            case "voc":
                save(root / f"ImageSets/Main/{split}.txt", "\r\n".join(boxes_of))
                save(root / f"ImageSets/Main/cyst_{split}.txt", "".join(f"{name} 1\n" for name in boxes_of))
            case "ultralytics":
                save(
                    root / "dataset.yaml", f"path: /srv\ntrain: images/train\nnames: {dict(enumerate(NAMES))}"
                )
            case "darknet":
                save(root / "obj.names", "\n".join(NAMES))
                save(root / f"{split}.txt", "".join(f"data\\obj\\{name}.png\n" for name in boxes_of))
            case "coco" | "outlines":
                save(root / split / "_annotations.json", coco_content(boxes_of, outlines=kind == "outlines"))
            case "via":
                save(root / split / "export.json", via_content(boxes_of))
            case "via-csv":
                save(root / split / "export.csv", via_csv(boxes_of))
    return root


def boxes_in(dataset, name: str) -> list[tuple]:
    corners, ids = dataset.boxes(row_of(dataset, name))
    sized = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).astype(float).round(3).tolist()
    return [(dataset.classes[number], *box) for number, box in zip(ids, sized, strict=True)]
