"""Boxes from every format, their faults, unknown classes, and the slit-lamp paper's split."""

import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

import pupiltune
from data.boxed import NAMES, boxes_in, coco_content, drawn, via_content, voc_text, write
from data.samples import ALL, HEIGHT, WIDTH, column, opened, picture, refusal, row_of, save, settings
from pupiltune_trainables.data.generated_lesions import UNKNOWN, write_lesions
from pupiltune_trainables.data.selection import select_frames
from pupiltune_trainables.data.sheet import class_colours

DETECTION = {"task": "detection"}


def one_image(root, file, content):
    save(root / "images/a.png", picture("a"))
    save(root / file, content)
    return root


@pytest.mark.parametrize("kind", ["voc", "ultralytics", "darknet", "coco", "outlines", "via", "via-csv"])
def test_every_format_gives_the_same_boxes_and_splits(root, kind):
    dataset = opened(write(root, kind), **DETECTION)
    assert dataset.classes == NAMES
    assert column(dataset, "split") == {name: split for split, name in ALL}
    for _, name in ALL:
        assert boxes_in(dataset, name) == drawn(name)


def test_a_run_length_mask_gives_the_box_of_pycocotools(root):
    inside = np.zeros((HEIGHT, WIDTH), np.uint8, order="F")
    inside[5:9, 7:30] = inside[20, 3] = 1
    runs = coco_mask.encode(inside)
    content = coco_content({"a": drawn("a")[:1]}, outlines=True)
    content["annotations"][0]["segmentation"] = runs | {"counts": runs["counts"].decode()}
    dataset = opened(one_image(root, "coco.json", content), **DETECTION)
    assert boxes_in(dataset, "a") == [("cyst", *coco_mask.toBbox(runs))]


def test_boxes_follow_the_crop_and_the_padding(root):
    image = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    image[10:22, 20:40] = 255
    save(root / "a.png", image)
    save(root / "a.xml", voc_text([("cyst", 20, 10, 20, 12)]))
    dataset = opened(
        root, crop={"left": 16, "top": 4, "bottom": 20}, size=96, fit="pad", resize="nearest", **DETECTION
    )
    assert boxes_in(dataset, "a") == [("cyst", 4, 6, 20, 12)]
    lit = Image.fromarray(dataset.images(np.array([0]))[0]).getbbox()
    assert dataset.fitted(0, dataset.boxes(0)[0]).tolist() == [list(lit)]


def test_faulty_boxes_are_reported_and_left_out(root, tmp_path, capsys):
    faults = [("cyst", 5, 5, 0, 9), ("cyst", 9, 9, -4, 3), ("cyst", 70, 5, 9, 9)]
    one_image(root, "labels/a.xml", voc_text([*faults, ("cyst", 50, 5, 30, 9), ("ulcer", 10, 20, 20, 20)]))
    assert boxes_in(opened(root, **DETECTION), "a") == [("cyst", 50, 5, 14, 9), ("ulcer", 10, 20, 20, 20)]
    pupiltune.data_check(
        root, overrides=["data.task=detection", "data.size=[48, 64]"], as_json=True, sheet=tmp_path / "s.png"
    )
    summary = json.loads(capsys.readouterr().out)
    assert (summary["classes"], summary["instances"]) == (["cyst", "ulcer"], {"cyst": 1, "ulcer": 1})
    for words in ("no area: 2 boxes", "outside the image: 1 box", "edge: 1 box"):
        assert any(words in line and "labels/a.xml" in line for line in summary["warnings"])
    tile = np.asarray(Image.open(tmp_path / "s.png"))[16:, :256]
    outline = Image.fromarray((tile == class_colours()[2]).all(2)).getbbox()
    assert outline == (40, 80, 120, 160)


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("labels/a.txt", "0 0.5 0.5 0.2 0.2\n0 32 24 10 10", ["a.txt, line 2", "from 0 to 1"]),
        ("labels/a.txt", "0 0.5 0.5 0.2 0.2 0.9", ["line 1", "class x y width height"]),
        ("labels/a.xml", voc_text(drawn("a"), (100, 100)), ["100×100", "64×48"]),
        ("labels/a.xml", voc_text([("cyst", float("nan"), 1, 2, 3)]), ["a.xml", "finite"]),
        ("labels/a.xml", "<annotation><object><name>cyst</name></object>", ["a.xml", "Pascal VOC"]),
        ("labels/a.xml", voc_text([("cyst", 0.25, 0.25, 0.5, 0.5)]), ["a.xml", "must be in pixels"]),
        ("labels/b.txt", "0 0.5 0.5 0.2 0.2", ["b.txt", "needs its image"]),
    ],
)
def test_a_broken_file_is_named(root, file, content, words):
    message = refusal(one_image(root, file, content), **DETECTION)
    assert all(word in message for word in words), message


@pytest.mark.parametrize("kind", ["voc", "ultralytics", "coco"])
def test_boxes_without_the_task_name_the_key(root, kind):
    assert "data.task=detection" in refusal(write(root, kind))


def test_a_shape_without_a_class_and_a_held_out_image_without_a_label_are_reported(root):
    content = via_content({"case4_01": drawn("case4_01")})
    content["case4_01"]["regions"][0]["region_attributes"] = {}
    save(write(root, "via") / "test/export.json", content)
    save(root / "val/case9_01.png", picture("healthy"))
    warnings = " ".join(opened(root, **DETECTION).summary()["warnings"])
    assert "titled unnamed: 1 shape" in warnings and "want of a label: 1 val image" in warnings


def test_an_image_in_two_lists_is_refused(root):
    save(write(root, "voc") / "ImageSets/Main/test.txt", "case4_01\ncase3_01")
    assert "case3_01 is in ImageSets/Main/test.txt and ImageSets/Main/val.txt" in refusal(root, **DETECTION)


def test_class_numbers_take_the_names_that_are_given_last(root):
    one_image(root, "labels/a.txt", "10 0.5 0.5 0.25 0.25\n2 0.25 0.25 0.25 0.25")
    assert opened(root, **DETECTION).classes == ["2", "10"]
    assert boxes_in(opened(root, classes=list("abcdefghijk"), **DETECTION), "a")[0] == ("k", 24, 18, 16, 12)
    for names in ("abcdefghijk", "ABCDEFGHIJZ"):
        save(root / "classes.txt", "\n".join(names))
        assert opened(root, **DETECTION).classes == [names[2], names[10]]


def test_titles_are_merged_left_out_or_made_unknown(root):
    write(root, "coco")
    dataset = opened(root, unknown=["cyst", "Ulcer"], **DETECTION)
    assert dataset.classes == ["naevus", "unknown"]
    assert all(
        [box[0] for box in boxes_in(dataset, name)] == ["unknown", "naevus", "unknown"] for _, name in ALL
    )
    merged = opened(root, mapping={"ulcer": "cyst"}, ignore="naevus", **DETECTION)
    assert merged.summary()["instances"] == {"cyst": 2 * len(ALL)}
    assert "Did you mean ulcer?" in refusal(root, unknown="ulcar", **DETECTION)
    assert "title 'ulcer' is in 6 frames" in refusal(root, classes=["cyst", "naevus"], **DETECTION)


def test_tags_come_from_paths_sources_and_the_number_of_boxes(root, tmp_path):
    write(root, "voc")
    save(root / "Annotations/case1_01.xml", voc_text([]))
    other = one_image(tmp_path / "clinic", "labels/a.xml", voc_text(drawn("a")[:1]))
    dataset = opened(
        root, tags={"visit": r"_(\d+)\."}, sources=[{"path": other, "split": "test"}], **DETECTION
    )
    assert dataset.tags([row_of(dataset, name) for name in ("case1_01", "case1_02", "a")]).to_pydict() == {
        "tag_source": ["data", "data", "clinic"],
        "tag_lesions": ["none", "multiple", "single"],
        "tag_visit": ["01", "02", None],
    }


def test_the_slit_lamp_rule(root):
    write_lesions(root, images={"": 300}, multiple=0.2)
    keys = {"size": 32, "unknown": UNKNOWN, "split_rule": "slit-lamp"}
    content = json.loads((root / "boxes.json").read_text())
    lesions = defaultdict(list)
    for shape in content["annotations"]:
        name = content["categories"][shape["category_id"] - 1]["name"]
        lesions[f"patient{shape['image_id']:04}"].append(name)
    kind = {image: names[0] if len(names) == 1 else "multiple" for image, names in lesions.items()}
    dealt = Counter((kind[image], split) for image, split in column(opened(root, **keys), "split").items())
    for name, total in Counter(kind.values()).items():
        share = {"multiple": 0, UNKNOWN: 0.5}.get(name, 0.31)
        assert abs(dealt[name, "train"] - share * total) <= 0.5
        assert abs(dealt[name, "val"] - dealt[name, "test"]) <= 1

    paired = opened(root, group=r"(\d\d)$", **keys)
    splits = defaultdict(set)
    for image, split in column(paired, "split").items():
        splits[image[-2:]].add(split)
        assert split != "train" or kind[image] != "multiple"
    assert set(map(len, splits.values())) == {1}
    few = select_frames(paired, settings(root, labeled=8, **keys), seed=0).labeled
    assert {number for row in few for number in paired.boxes(row)[1]} == set(range(len(paired.classes)))
