"""Seeded random inputs for the readers: right against an oracle, or refused with a problem."""

import csv
import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw
from pycocotools import mask as coco_tools

from data.samples import HEIGHT, WIDTH, add_supervisely, corners, opened, picture, polygon, save
from data.test_formats import bitmap, coco
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.formats import coco as coco_format
from pupiltune_trainables.data.formats import masks, supervisely, via
from pupiltune_trainables.data.formats.reading import read_table
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import Canvas, paint

SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 40))
RINGS = st.lists(st.tuples(st.integers(-20, 80), st.integers(-20, 80)), min_size=3, max_size=8)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=6,
)


def read(label, height=HEIGHT, width=WIDTH):
    """Each pixel's layer name, or an empty one."""
    layers = label.read(label, Canvas("a.png", height, width, (slice(None), slice(None))))
    top, lengths = paint([layer.edges for layer in layers], height * width)
    return np.repeat(np.array([*(layer.name for layer in layers), ""])[top], lengths).reshape(height, width)


@given(ids=arrays(np.uint16, SHAPES, elements=st.sampled_from([0, 1, 255, 256, 65535])))
def test_masks_come_back_as_saved(root, ids):
    label = Label(str(save(root / "a.png", ids)), masks.read)
    np.testing.assert_array_equal(read(label, *ids.shape), ids.astype(str))


@given(inside=arrays(bool, SHAPES))
def test_run_lengths_agree_with_pycocotools(inside):
    encoded = coco_tools.encode(np.asfortranarray(inside, np.uint8))
    shape = {"size": encoded["size"], "counts": encoded["counts"].decode()}
    label = Label("coco.json", coco_format.read, entry=(*inside.shape, [("x", shape)]))
    np.testing.assert_array_equal(read(label, *inside.shape) == "x", inside)


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # inside pycocotools
@given(rings=st.lists(RINGS, min_size=1, max_size=3))
def test_coco_polygons_agree_with_pycocotools(rings):
    flat = [(np.ravel(ring) * 0.9).tolist() for ring in rings]
    expected = coco_tools.decode(coco_tools.frPyObjects(flat, HEIGHT, WIDTH)).any(2)
    label = Label("coco.json", coco_format.read, entry=(HEIGHT, WIDTH, [("x", flat)]))
    np.testing.assert_array_equal(read(label) == "x", expected)


@given(rings=st.lists(RINGS, max_size=4))
def test_overlapping_polygons_agree_with_pillow(root, rings):
    expected = Image.new("L", (WIDTH, HEIGHT))
    for number, ring in enumerate(rings, 1):
        ImageDraw.Draw(expected).polygon(ring, number)
    names = np.array(["", "1", "2", "3", "4"])[np.asarray(expected)]
    add_supervisely(root, "a", [polygon(str(number), ring) for number, ring in enumerate(rings, 1)])
    np.testing.assert_array_equal(read(Label(str(root / "ann/a.png.json"), supervisely.read)), names)
    entry = [
        (str(number), {"name": "polygon", "all_points_x": xs, "all_points_y": ys})
        for number, (xs, ys) in enumerate((zip(*ring, strict=True) for ring in rings), 1)
    ]
    np.testing.assert_array_equal(read(Label("via.json", via.read, entry=entry)), names)


@given(x=st.integers(-30, 80), y=st.integers(-30, 80), size=SHAPES)
def test_bitmaps_are_clipped_at_the_edges(root, x, y, size):
    add_supervisely(root, "a", [bitmap("x", x, y, *size)])
    down, across = np.indices((HEIGHT, WIDTH))
    expected = (x <= across) & (across < x + size[0]) & (y <= down) & (down < y + size[1])
    np.testing.assert_array_equal(
        read(Label(str(root / "ann/a.png.json"), supervisely.read)) == "x", expected
    )


@given(
    cells=st.lists(st.text('aü,;\t"\\\n ').map(lambda text: f"<{text}>"), min_size=1, max_size=4),
    mark=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_tables_come_back_as_written(root, cells, mark, end, encoding):
    csv.writer(text := io.StringIO(), delimiter=mark, lineterminator=end).writerows(
        [["Image", "Site name"], *([cell, cell] for cell in cells)]
    )
    rows = read_table(str(save(root / "a.csv", text.getvalue().encode(encoding))), ["image"])
    assert [row for _, row in rows] == [{"image": cell, "site_name": cell} for cell in cells]


def places(content):
    keys = content if isinstance(content, dict) else range(len(content)) if isinstance(content, list) else []
    return [place for key in keys for place in [(content, key), *places(content[key])]]


DOCUMENTS = [
    ("coco.json", coco(["a"])),
    ("coco.json", coco(["a"], "text")),
    (
        "a.png.json",
        {"size": {"height": HEIGHT, "width": WIDTH}, "objects": [polygon("x", corners(1, 1, 5, 5))]},
    ),
    ("a.png.json", {"size": {"height": HEIGHT, "width": WIDTH}, "objects": [bitmap("x", 1, 1, 5, 5)]}),
    (
        "via.json",
        {
            "a": {
                "filename": "a.png",
                "regions": [
                    {
                        "shape_attributes": {"name": "circle", "cx": 9, "cy": 9, "r": 4},
                        "region_attributes": {"a": "x"},
                    }
                ],
            }
        },
    ),
]


@pytest.mark.parametrize(("file", "document"), DOCUMENTS)
@given(junk=JUNK, draw=st.data())
def test_damaged_annotations_give_a_valid_label_or_a_refusal(root, file, document, junk, draw):
    document, folder = json.loads(json.dumps(document)), Path(tempfile.mkdtemp(dir=root))
    parent, key = places(document)[draw.draw(st.integers(0, len(places(document)) - 1))]
    parent[key] = junk
    save(folder / "a.png", picture("a"))
    save(folder / file, document)
    with suppress(InputError):
        dataset = opened(folder)
        assert dataset.label(0).shape == (HEIGHT, WIDTH) and dataset.label(0).max() < len(dataset.classes)
