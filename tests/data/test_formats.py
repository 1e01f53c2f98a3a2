"""One small dataset, saved in each format, gives the same frames and labels."""

import base64
import csv
import io
import json
import sys
import zlib

import cv2
import numpy as np
import pytest
import SimpleITK
from PIL import Image
from pycocotools import mask as coco_tools

from data.samples import (
    ALL,
    CLASSES,
    FRAMES,
    HEIGHT,
    WIDTH,
    add,
    add_supervisely,
    assert_is_the_sample,
    boxes,
    column,
    corners,
    label_of,
    mask,
    opened,
    picture,
    polygon,
    refusal,
    save,
)

COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 128, 255]], np.uint8)


def palette(ids, colours=COLOURS):
    image = Image.fromarray(ids)
    image.putpalette(colours.tobytes())
    return image


def through_itk(path, ids):
    """As ITK-SNAP does: the mask takes the grid of the picture that ITK has read."""
    drawn = SimpleITK.ReadImage(save(path.parents[3] / "scratch.png", ids))
    path.parent.mkdir(exist_ok=True)
    SimpleITK.WriteImage(SimpleITK.JoinSeries(SimpleITK.Cast(drawn, SimpleITK.sitkUInt16)), path)


def deep_rgb(path, ids):
    save(path, cv2.imencode(".png", np.dstack([ids.astype(np.uint16)] * 3))[1].tobytes())


MASKS = {
    "grey": (".png", save, CLASSES),
    "bmp": (".BMP", save, CLASSES),
    "tiff": (".tif", lambda path, ids: save(path, ids, compression="tiff_lzw"), CLASSES),
    "16-bit": (".png", lambda path, ids: save(path, ids.astype(np.uint16)), CLASSES),
    "16-bit rgb": (".png", deep_rgb, CLASSES),
    "large ids": (".png", lambda path, ids: save(path, ids * np.uint16(1000)), {1000: "iris", 2000: "pupil"}),
    "rgb ids": (".png", lambda path, ids: save(path, np.dstack([ids] * 3)), CLASSES),
    "rgba ids": (".png", lambda path, ids: save(path, np.dstack([ids] * 3 + [ids | 255])), CLASSES),
    "palette": (".png", lambda path, ids: save(path, palette(ids)), CLASSES),
    "squeezed grey": (
        ".png",
        lambda path, ids: save(path, palette(2 - ids, np.repeat(np.uint8([2, 1, 0]), 3))),
        CLASSES,
    ),
    "palette by colour": (
        ".png",
        lambda path, ids: save(path, palette(2 - ids, COLOURS[::-1])),
        {"#000000": "background", "#FF0000": "iris", "0, 128, 255": "pupil"},
    ),
    "colours": (
        ".png",
        lambda path, ids: save(path, COLOURS[ids]),
        dict(zip(CLASSES, COLOURS.tolist(), strict=True)),
    ),
    "nifti": (".nii.gz", through_itk, CLASSES),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masks(root, kind):
    ending, write, classes = MASKS[kind]
    for split, name in ALL:
        save(root / split / "images" / f"{name}.png", picture(name))
        write(root / split / "labels" / f"{name}{ending}", mask(name))
    assert_is_the_sample(opened(root, classes=classes))


@pytest.mark.parametrize(
    "saved",
    [
        lambda inside: inside,
        lambda inside: inside * np.uint8(255),
        lambda inside: inside * np.uint16(65535),
        lambda inside: np.dstack([inside * np.uint8(255)] * 3),
        lambda inside: np.dstack([inside * np.uint8(0)] * 3 + [inside * np.uint8(255)]),
    ],
    ids=["1-bit", "0/255", "0/65535", "white", "alpha"],
)
def test_binary_masks(root, saved):
    add(root, "a", saved(mask("a") > 0))
    dataset = opened(root)
    assert dataset.classes == ["background", "foreground"]
    np.testing.assert_array_equal(dataset.label(0), mask("a") > 0)


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("{split}/imgs/{name}.PNG", "{split}/masks/{name}_mask.png"),
        ("Images/{split}/{name}.bmp", "Annotations/{split}/{name}.png"),
        ("{split}/{name}.tiff", "{split}/{name}-seg.png"),
        ("{split}_images/{name}.png", "{split}_masks/mask_{name}.png"),
        ("export/{split}/images/{name}.bmp", "export/{split}/ground_truth/{name}.bmp.png"),
        ("images/{split}/{name}.png", "gt/{name}.png"),
    ],
)
def test_layouts(root, image, label):
    for split, name in ALL:
        names = {"split": {"val": "Valid"}.get(split, split), "name": name}
        folder = save(root / image.format(**names), picture(name)).parent
        save(root / label.format(**names), mask(name))
        for clutter in (".DS_Store", f"._{name}.png", "Thumbs.db", f"__MACOSX/{name}.png"):
            save(folder / clutter, b"clutter")
    assert_is_the_sample(opened(root, classes=CLASSES))


def bitmap(title, x, y, width, height):
    image, content = palette(np.ones((height, width), np.uint8)), io.BytesIO()
    image.save(content, "PNG", transparency=0)
    data = base64.b64encode(zlib.compress(content.getvalue())).decode()
    return {"classTitle": title, "geometryType": "bitmap", "bitmap": {"data": data, "origin": [x, y]}}


@pytest.mark.parametrize("shape", ["polygon", "bitmap", "rectangle"])
def test_supervisely(root, shape):
    def drawn(title, *box):
        rectangle = polygon(title, corners(*box)[::2]) | {"geometryType": "rectangle"}
        return {"polygon": polygon(title, corners(*box)), "bitmap": bitmap(title, *box)}.get(shape, rectangle)

    save(root / "meta.json", {"classes": []})
    for split, name in ALL:
        add_supervisely(root / split, name, [drawn(*box) for box in boxes(name)])
    assert_is_the_sample(opened(root))


def test_a_hole_shows_what_lies_under_it(root):
    ring = polygon("iris", corners(5, 5, 30, 30), [corners(10, 10, 12, 12)])
    add_supervisely(root, "a", [polygon("pupil", corners(8, 8, 8, 8)), ring])
    expected = np.zeros((HEIGHT, WIDTH))
    expected[5:35, 5:35], expected[10:22, 10:22], expected[10:16, 10:16] = 1, 0, 2
    np.testing.assert_array_equal(opened(root).label(0), expected)


def coco_shape(kind, x, y, width, height):
    inside = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    inside[y : y + height, x : x + width] = 1
    if kind == "polygon":
        return [[x, y, x + width, y, x + width, y + height, x, y + height]]
    if kind == "text":
        return {"size": [HEIGHT, WIDTH], "counts": coco_tools.encode(inside)["counts"].decode()}
    changes = np.flatnonzero(np.diff(inside.ravel("F"))) + 1
    return {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *changes, inside.size]).tolist()}


def coco(names, kind="polygon"):
    return {
        "categories": [{"id": 9, "name": "pupil"}, {"id": 0, "name": "eye"}, {"id": 4, "name": "iris"}],
        "images": [
            {"id": name, "file_name": f"{name}.png", "height": HEIGHT, "width": WIDTH} for name in names
        ],
        "annotations": [
            {
                "image_id": name,
                "category_id": 4 if title == "iris" else 9,
                "segmentation": coco_shape(kind, *box),
            }
            for name in names
            for title, *box in boxes(name)
        ],
    }


@pytest.mark.parametrize(
    ("kind", "images", "annotations"),
    [
        ("polygon", "{}", "{}/_annotations.coco.json"),
        ("text", "{}2017", "annotations/instances_{}2017.json"),
        ("numbers", "images", "ann/{}.json"),
    ],
)
def test_coco(root, kind, images, annotations):
    for split, names in FRAMES.items():
        save(root / annotations.format(split), "\ufeff" + json.dumps(coco(names, kind)))
        for name in names:
            save(root / images.format(split) / f"{name}.png", picture(name))
    assert_is_the_sample(opened(root))


@pytest.mark.parametrize("kind", ["1.json", "2.json", "project.json", "1.csv", "2.csv"])
def test_vgg_image_annotator(root, kind):
    def regions(name):
        (_, *iris), (_, *pupil) = boxes(name)
        xs, ys = zip(*corners(*pupil), strict=True)
        return [
            (
                {"name": "rect", **dict(zip(["x", "y", "width", "height"], iris, strict=True))},
                {"Class": "iris"},
            ),
            (
                {"name": "polygon", "all_points_x": xs, "all_points_y": ys},
                {"Class": {"pupil": True}, "by": "A"},
            ),
        ]

    for split, names in FRAMES.items():
        files, table = {}, io.StringIO()
        rows = csv.writer(table)
        rows.writerow(
            ["#filename" if kind == "1.csv" else "filename", "region_shape_attributes", "region_attributes"]
        )
        for name in names:
            save(root / split / f"{name}.png", picture(name))
            rows.writerows([f"{name}.png", *map(json.dumps, region)] for region in regions(name))
            listed = [
                {"shape_attributes": shape, "region_attributes": about} for shape, about in regions(name)
            ]
            files[name] = {
                "filename": f"{name}.png",
                "regions": dict(enumerate(listed)) if kind == "1.json" else listed,
            }
        content = {"_via_settings": {}, "_via_img_metadata": files} if kind == "project.json" else files
        save(root / split / f"via{kind}", table.getvalue() if kind.endswith("csv") else content)
    assert_is_the_sample(opened(root))


def test_ellipses_turn_and_points_are_counted(root):
    shapes = [
        {"name": "ellipse", "cx": 30, "cy": 24, "rx": 20, "ry": 6, "theta": np.pi / 6},
        {"name": "point", "cx": 1, "cy": 1},
    ]
    regions = [{"shape_attributes": shape, "region_attributes": {}} for shape in shapes]
    save(root / "a.png", picture("a"))
    save(root / "via.json", {"a": {"filename": "a.png", "regions": regions}})
    dataset = opened(root)
    expected = cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.uint8), (30, 24), (20, 6), 30, 0, 360, 1, -1)
    assert (dataset.label(0) <= expected).all()
    assert dataset.label(0).sum() == pytest.approx(np.pi * 20 * 6, rel=0.03)
    assert any("1 shape without area" in note for note in dataset.notes)


def test_images_without_shapes_need_a_decision_when_they_are_many(root):
    add_supervisely(root, "case1_1", [polygon("iris", corners(1, 1, 9, 9))])
    add_supervisely(root, "case1_2", [])
    assert "data.empty" in refusal(root)
    assert column(opened(root, empty="unlabeled"), "labeled") == {"case1_1": True, "case1_2": False}
    assert not label_of(opened(root, empty="background"), "case1_2").any()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content["annotations"][0].update(segmentation=[]), "a box is not a mask"),
        (lambda content: content["annotations"][0].update(category_id=77), "category_id 77"),
        (lambda content: content["annotations"][0]["segmentation"]["counts"].pop(), "do not add up"),
        (lambda content: content["images"][0].update(width=99), "99×48"),
        (lambda content: content["images"][0].update(file_name="b.png"), "b.png"),
    ],
)
def test_faulty_coco(root, change, cause):
    change(content := coco(["a"], "numbers"))
    save(root / "a.png", picture("a"))
    save(root / "coco.json", content)
    assert cause in refusal(root)


def test_a_missing_extra_is_named_and_not_remembered(root, monkeypatch):
    save(root / "a.png", picture("a"))
    save(root / "coco.json", coco(["a"]))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pycocotools.mask", None)
        assert "pupiltune[coco]" in refusal(root)
    np.testing.assert_array_equal(opened(root).label(0), mask("a"))


def test_two_mask_folders_need_a_choice(root):
    add(root, "a")
    save(root / "masks_v2" / "a.png", mask("b"))
    assert "data.label_folder" in refusal(root)
    np.testing.assert_array_equal(opened(root, label_folder="masks_v2").label(0), mask("b"))
