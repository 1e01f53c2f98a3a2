"""A contact sheet: frames as the network gets them, with their labels laid over."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw

from pupiltune_analysis.drawing import draw_boxes
from pupiltune_spaces.files import replacing
from pupiltune_trainables.data.dataset import IGNORE, Dataset
from pupiltune_trainables.data.index import SPLIT_CODES

COLUMNS, TILE, CAPTION = 6, 256, 16


def write_sheet(dataset: Dataset, path: Path) -> None:
    """A row for each source and split, and one for its unlabelled frames."""
    layout, colours = dataset.layout, class_colours()
    lines = [
        _examples(dataset, rows)
        for source in np.unique(layout["source"])
        for labeled, split in [(True, 0), (True, 1), (True, 2), (False, 0)]
        for inside in [(layout["source"] == source) & (layout["labeled"] == labeled)]
        if len(rows := np.flatnonzero(inside & (layout["split"] == split)))
    ]
    scale = TILE / max(dataset.shape)
    height, width = (max(1, round(side * scale)) for side in dataset.shape)
    key = (
        list(enumerate(dataset.classes[dataset.first_class :], 1)) if dataset.task != "classification" else []
    )
    key += [(IGNORE, "ignored or padded")] if dataset.task == "segmentation" else []
    top = CAPTION * -(-len(key) // COLUMNS)
    sheet = Image.new("RGB", (COLUMNS * TILE, top + len(lines) * (height + CAPTION)), "white")
    pen = ImageDraw.Draw(sheet)
    for at, (value, name) in enumerate(key):
        x, y = at % COLUMNS * TILE, at // COLUMNS * CAPTION
        pen.rectangle((x + 2, y + 2, x + 13, y + 13), tuple(colours[value].tolist()))
        pen.text((x + 18, y + 2), name, "black")
    for line, rows in enumerate(lines):
        for column, row in enumerate(rows.tolist()):
            x, y, labeled = column * TILE, top + line * (height + CAPTION), layout["labeled"][row]
            sheet.paste(_tile(dataset, row, (width, height), colours), (x, y))
            split = SPLIT_CODES[layout["split"][row]] if labeled else "unlabelled"
            pen.text((x + 2, y + height + 2), f"{split}: {dataset.frames['image'][row].as_py():.34}", "black")
    with replacing(path) as scratch:
        sheet.save(scratch)


def _tile(dataset: Dataset, row: int, size: tuple[int, int], colours: np.ndarray) -> Image.Image:
    rows, labeled = np.array([row]), dataset.layout["labeled"][row]
    image = dataset.images(rows)[0]
    if labeled and dataset.task == "segmentation":
        image = _overlay(image, dataset.masks(rows)[0], colours)
    tile = Image.fromarray(image).resize(size, Image.Resampling.NEAREST)
    if labeled and dataset.task != "segmentation":
        if dataset.task == "detection":
            own, ids = dataset.boxes(row)
            boxes = dataset.fitted(row, own) * (size[0] / dataset.shape[1])
        else:
            boxes, ids = np.array([[0, 0, *size]]), dataset.class_ids(rows)
        draw_boxes(tile, boxes, [dataset.classes[number] for number in ids], colours[ids + 1])
    return tile


def _examples(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Frames that show the rarest classes, and then others from all along the rows."""
    shows = dataset.layout["shows"][rows]
    chosen: list[int] = []
    for rare in np.argsort(shows.sum(0), kind="stable"):
        if shows[:, rare].any() and not shows[chosen, rare].any():
            chosen.append(int(shows[:, rare].argmax()))
    spread = np.linspace(0, len(rows) - 1, COLUMNS).round().astype(int).tolist()
    return rows[sorted(list(dict.fromkeys([*chosen, *spread[::-1]]))[:COLUMNS])]


def class_colours() -> np.ndarray:
    vivid = colormaps["hsv"](np.arange(256) * 0.381966 % 1, bytes=True)[:, :3]  # golden steps keep hues apart
    vivid[IGNORE] = 128
    return vivid


def _overlay(image: np.ndarray, mask: np.ndarray, colours: np.ndarray) -> np.ndarray:
    around = np.pad(mask, 1, mode="edge")
    border = (around[:-2, 1:-1] != mask) | (around[2:, 1:-1] != mask)
    border |= (around[1:-1, :-2] != mask) | (around[1:-1, 2:] != mask)
    cover = (np.where(border, 1, 0.3) * (mask > 0))[..., None]
    return (image * (1 - cover) + colours[mask] * cover).astype(np.uint8)
