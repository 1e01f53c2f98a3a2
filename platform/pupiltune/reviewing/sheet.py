"""Writes what the raters get. Nothing in it tells who drew an item, or which file it shows."""

import io
import secrets
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from pupiltune.reviewing import key, ratings
from pupiltune.reviewing.readers import Boxes
from pupiltune_analysis.csv_text import write_rows
from pupiltune_analysis.drawing import draw_boxes
from pupiltune_spaces.files import write_text
from pupiltune_trainables.data import limits, predicted_boxes
from pupiltune_trainables.data.findings import Findings, some
from pupiltune_trainables.data.fitting import cropped
from pupiltune_trainables.data.formats import images
from pupiltune_trainables.data.references import References
from pupiltune_trainables.data.sheet import class_colours

FOLDER, PAGE, TABLE = "sheet", "sheet.html", "ratings.csv"
_SIDE, _GAP = 800, 12
_LETTERS = "BCDFGHKLMNPRSTVWXZ"  # no vowels, so that no spreadsheet reads a month


def write(
    out: Path,
    references: References,
    rows: list[int],
    boxes: dict[str, Boxes],
    kinds: dict[str, key.Kind],
    findings: Findings,
) -> key.Key:
    everyone = (box for drawn in boxes.values() for row in rows for box in drawn[row])
    classes, ids = predicted_boxes.classes_for(everyone, references)
    if others := [name for name in classes if name not in references.dataset.classes]:
        findings.note(
            f"Classes that the reference lacks, and that may tell a reader: {some(others, 8)}. data.mapping renames them."
        )
    # Not seeded: anyone who knew the seed could work out the key.
    pairs = [(reader, row) for reader in boxes for row in rows]
    secrets.SystemRandom().shuffle(pairs)
    prefix = "".join(secrets.choice(_LETTERS) for _ in range(4))
    dataset, entries, items = references.dataset, {}, []
    (folder := out / FOLDER / "pictures").mkdir(mode=0o700, parents=True)
    for number, (reader, row) in enumerate(pairs, 1):
        code, image = f"{prefix}-{number:04}", _image(references, row)
        corners, numbers, _ = predicted_boxes.arrays(boxes[reader][row], ids, references, row)
        true_corners, true_ids = dataset.boxes(row)
        names, true_names = [classes[n] for n in numbers], [dataset.classes[n] for n in true_ids]
        panels = [_panel(image, corners, names, classes), _panel(image, true_corners, true_names, classes)]
        _side_by_side(*panels).save(folder / f"{code}.jpg", quality=92)
        items.append({"code": code, "found": sorted(names), "reference": sorted(true_names)})
        entries[code] = key.Entry(
            reader=reader,
            image=references.names[row],
            group=dataset.frames["group"][row].as_py(),
            lesions=dataset.tags(np.array([row]))["tag_lesions"][0].as_py(),
        )
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    write_text(out / FOLDER / PAGE, templates.get_template(f"{PAGE}.jinja").render(items=items, table=TABLE))
    header = ["item", *ratings.PARTS, "comment"]
    write_rows(table := io.StringIO(), [header, *([code] + [""] * (len(header) - 1) for code in entries)])
    (out / FOLDER / TABLE).write_text(table.getvalue(), "utf-8", newline="")
    written = key.Key(readers=kinds, items=entries)
    write_text(out / key.FILE, written.model_dump_json(indent=1))
    return written


def _image(references: References, row: int) -> Image.Image:
    path = references.items[row].path
    pixels, height, width = images.decode(limits.read_bytes(path), path)
    return Image.fromarray(pixels[cropped(references.settings.crop, height, width, path)])


def _panel(image: Image.Image, corners: np.ndarray, names: list[str], classes: list[str]) -> Image.Image:
    """Boxes are put on whole pixels and drawn from left to right, as a model's finer steps and order would tell."""
    scale = _SIDE / max(image.size)
    panel = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    corners = corners.round().clip(0, image.size * 2)
    order = np.lexsort(corners.T[::-1])
    shown = [names[at] for at in order]
    draw_boxes(
        panel, corners[order] * scale, shown, class_colours()[[classes.index(name) + 1 for name in shown]]
    )
    return panel


def _side_by_side(left: Image.Image, right: Image.Image) -> Image.Image:
    both = Image.new("RGB", (2 * left.width + _GAP, left.height), "white")
    both.paste(left)
    both.paste(right, (left.width + _GAP, 0))
    return both
