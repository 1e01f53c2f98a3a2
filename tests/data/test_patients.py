"""A patient never lands in two splits without a word, however the files tell of them."""

import re
from collections import defaultdict

import pytest

from data.samples import add, opened, picture, refusal, save

TASK = {"task": "classification"}
PATIENTS = range(10, 26)


def parted(dataset):
    """Each image's name holds its patient's two digits."""
    splits = defaultdict(set)
    for frame in dataset.frames.to_pylist():
        splits[re.findall(r"\d\d", frame["image"])[0]].add(frame["split"])
    return [patient for patient, found in splits.items() if len(found) > 1]


def in_class_folders(root, names):
    for patient in PATIENTS:
        for name in (name.format(patient) for name in names):
            save(root / ["normal", "cataract"][patient % 2] / f"{name}.png", picture(name))
    return root


@pytest.mark.parametrize("names", [("{}_OD1", "{}_OS1"), ("{}_LeftEye", "{}_RightEye"), ("L_{}", "R_{}")])
def test_eyes_that_the_groups_miss_are_refused(root, names):
    assert "Both eyes of a patient" in refusal(in_class_folders(root, names), **TASK)
    assert "Both eyes of a patient" in refusal(root, folds=3, **TASK)
    dataset = opened(root, group=r"(\d+)", **TASK)
    assert not parted(dataset) and not dataset.summary()["warnings"]


def test_eyes_with_masks_are_refused_too(root):
    add(root / "train", "17_left_1"), add(root / "val", "17_right_2")
    assert "train/images/17_left_1.png (train) and val/images/17_right_2.png (val)" in refusal(root)


def test_a_given_group_that_parts_eyes_is_warned_of(root):
    dataset = opened(in_class_folders(root, ("{}_left", "{}_right")), group="(.*)", **TASK)
    [warning] = dataset.summary()["warnings"]
    assert f"one patient is split in {len(parted(dataset))} cases" in warning


def test_names_that_start_again_in_each_patients_folder_are_no_sign(root):
    for patient in PATIENTS:
        for name in ("1_L", "1_R"):
            save(root / f"{patient % 2}/p{patient}/{name}.png", picture(f"{patient}{name}"))
    assert not opened(root, **TASK).summary()["warnings"]


@pytest.mark.parametrize(
    ("file", "header", "words"),
    [("{0}/{1}{0}", "age", "a class or a patient"), ("{1}{0}", "Patient No.", "column of patients")],
)
def test_patients_beside_a_manifest_are_not_passed_over(root, file, header, words):
    rows = [f"image,label,{header}"]
    for patient in PATIENTS:
        for scan in "ab":
            save(root / (name := f"{file.format(patient, scan)}.png"), picture(name))
            rows.append(f"{name},{patient % 2},{patient}")
    save(root / "manifest.csv", "\n".join(rows))
    message = refusal(root, **TASK)
    assert words in message
    if header == "age":
        assert not parted(opened(root, group=re.findall(r"data.group='(.*?)'", message)[0], **TASK))


def test_a_patients_number_with_a_decimal_point_is_the_same_patient(root):
    for name in "abcd":
        save(root / f"{name}.png", picture(name))
    save(root / "train.csv", "image,label,patient\na,0,1\nb,1,2")
    save(root / "val.csv", "image,label,patient\nc,0,2.0\nd,1,3.0")
    assert "b.png (train) and c.png (val)" in refusal(root, **TASK)
