"""Folders as other tools leave them."""

import numpy as np
import pytest

from data.samples import (
    ALL,
    CLASSES,
    add_supervisely,
    assert_is_the_sample,
    column,
    corners,
    mask,
    opened,
    picture,
    plain,
    polygon,
    refusal,
    save,
)


def coco(names, **shape):
    return {
        "images": [{"id": number, "file_name": f"{name}.png"} for number, name in enumerate(names)],
        "categories": [{"id": 1, "name": "iris"}],
        "annotations": [{"id": n, "image_id": n, "category_id": 1, **shape} for n in range(len(names))],
    }


TRIANGLE = [[1, 1, 20, 1, 20, 20]]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("Annotations/a.xml", "<annotation><object><bndbox></bndbox></object></annotation>"),
        ("boxes.json", coco(["a"], bbox=[1, 1, 5, 5], segmentation=[])),
    ],
)
def test_boxes_are_refused_as_such_and_can_be_a_pool(root, tmp_path, file, content):
    boxes = tmp_path / "boxes"
    save(boxes / "JPEGImages/a.png", picture("a"))
    save(boxes / file, content)
    message = refusal(boxes)
    assert "has 1 problem" in message and "a box is not a mask" in message and file in message
    assert len(opened(plain(root), sources=[{"path": boxes, "split": "unlabeled"}])) == len(ALL) + 1


def test_supervisely_comes_before_a_coco_export_of_it(root):
    add_supervisely(root / "Supervisely/case_1", "a", [polygon("iris", corners(2, 2, 5, 5))])
    save(root / "Coco/case_1/annotations/instances.json", coco(["a"], segmentation=TRIANGLE))
    dataset = opened(root)
    assert dataset.label(0).sum() == 25
    assert any("passes over" in note and "instances.json" in note for note in dataset.notes)


def test_masks_passed_over_for_coco_are_noted(root):
    save(plain(root) / "all.json", coco([name for _, name in ALL], segmentation=TRIANGLE))
    assert any("passes over 6 files" in note for note in opened(root).notes)


def test_the_folder_of_an_annotation_file_gives_the_split(root):
    for split, name in ALL:
        save(root / f"images/{name}.png", picture(name))
        save(root / f"annotations/{split}/{name}_coco.json", coco([name], segmentation=TRIANGLE))
    assert column(opened(root, split_seed=3), "split") == {name: split for split, name in ALL}


@pytest.mark.parametrize(
    ("image", "label"),
    [("frame_1", "mask_1"), ("image1", "mask1"), ("a", "a_masks"), ("a", "a_annotation")],
)
def test_more_names_of_masks(root, image, label):
    save(root / f"TrainImages/{image}.png", picture("a"))
    save(root / f"TrainMasks/{label}.png", mask("a"))
    np.testing.assert_array_equal(opened(root).label(0), mask("a"))


def test_more_names_of_columns(root):
    for _, name in ALL:
        save(root / f"a/{name}.png", picture(name))
        save(root / f"b/{name}.png", mask(name))
    rows = [f"a/{name}.png,b/{name}.png,P{name[4]},{split}" for split, name in ALL]
    save(root / "list.csv", "\n".join(["Image File,Mask File,PatientID,Partition", *rows]))
    assert_is_the_sample(dataset := opened(root, classes=CLASSES))
    assert column(dataset, "group")["case1_01"] == "P1"


def test_a_table_of_diagnoses_can_be_passed_over(root):
    save(plain(root) / "grades.csv", "image,label\ncase1_01.png,mild")
    assert "line 2 has mild" in (message := refusal(root)) and "data.manifest=[]" in message
    assert_is_the_sample(opened(root, classes=CLASSES, manifest=[]))


def test_a_manifest_of_bare_names_tells_images_from_masks(root):
    rows = [f"{name}.png,{name}.png,{split}" for split, name in ALL]
    save(plain(root) / "manifest.csv", "\n".join(["image,mask,split", *rows]))
    assert_is_the_sample(opened(root, classes=CLASSES))
    (root / "val/images/case3_01.png").unlink()
    assert "line 6: case3_01.png" in refusal(root)
