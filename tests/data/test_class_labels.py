"""A class for each image or half, from folders or a manifest."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest

from data.samples import column, image_of, opened, picture, refusal, row_of, save, settings
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.generated_lesions import write_scans
from pupiltune_trainables.data.selection import select_frames

TASK = {"task": "classification"}


def filed(root, files):
    for file in files:
        save(root / f"{file}.png", picture(file))
    return root


def labels_of(dataset):
    ids = dataset.class_ids(np.arange(len(dataset)))
    return {
        name: dataset.classes[n] if n >= 0 else None
        for name, n in zip(column(dataset, "split"), ids, strict=True)
    }


def eyes(patients):
    """Every fifth patient has a cataract, in one eye or in both."""
    return {
        f"{patient}_{eye}": "cataract" if patient % (5 if eye == "left" else 10) == 0 else "normal"
        for patient in range(patients)
        for eye in ("left", "right")
    }


def test_class_folders_are_split_by_patient_with_each_class_in_proportion(root):
    truth = eyes(100)
    dataset = opened(
        filed(root / "photos", [f"{title}/{name}" for name, title in truth.items()]).parent, **TASK
    )
    assert dataset.classes == ["normal", "cataract"]
    assert labels_of(dataset) == truth
    assert column(dataset, "group") == {name: name.split("_")[0] for name in truth}
    splits = column(dataset, "split")
    assert all(splits[f"{patient}_left"] == splits[f"{patient}_right"] for patient in range(100))
    dealt = Counter((truth[name], split) for name, split in splits.items())
    for split in ("val", "test"):
        assert abs(dealt["cataract", split] - 3) <= 1 and abs(dealt["normal", split] - 17) <= 1

    subsets = [select_frames(dataset, settings(root, labeled=n, **TASK), 1).labeled for n in (2, 21, 100)]
    rare = dealt["cataract", "train"]
    assert [sorted(np.bincount(dataset.class_ids(rows))) for rows in subsets] == [
        [1, 1],
        [10, 11],
        [rare, 100 - rare],
    ]
    assert all(set(small) < set(large) for small, large in pairwise(subsets))
    assert set(select_frames(dataset, settings(root, labeled=21, **TASK), 2).labeled) != set(subsets[1])
    tested = [select_frames(dataset, settings(root, folds=10, fold=n, **TASK), 0).test for n in range(10)]
    assert sorted(np.concatenate(tested)) == list(range(200))
    assert all(2 <= dataset.class_ids(rows).sum() <= 4 for rows in tested)


@pytest.mark.parametrize(
    ("files", "groups"),
    [
        (["open/NL_001", "open/NL_002", "closed/closed_001", "closed/closed_002"], 4),
        (["open/001", "open/002", "closed/001", "closed/002"], 4),
        (["open/7_left_1", "open/7_left_2", "closed/7_right_1", "closed/8-OD"], 2),
        (["open/ann/1", "open/bob/1", "closed/bob/2", "closed/cem/1"], 3),
    ],
)
def test_a_class_is_not_taken_for_a_patient(root, files, groups):
    dataset = opened(filed(root / "test", files).parent, **TASK)
    assert dataset.classes == ["open", "closed"]
    assert len(set(column(dataset, "group").values())) == groups


def test_named_classes_are_found_at_any_depth(root):
    filed(root / "test", ["graz/wide/p1_1", "graz/narrow/p2_1", "linz/wide/p3_1", "linz/blurred/p4_1"])
    dataset = opened(root, classes=["wide", "narrow"], ignore="blurred", **TASK)
    assert labels_of(dataset) == {"p1_1": "wide", "p2_1": "narrow", "p3_1": "wide", "p4_1": None}


@pytest.mark.parametrize(
    ("text", "keys", "classes"),
    [
        ("image,label\na.png,closed\nb.png,open\nc.png,", {}, ["open", "closed"]),
        ("Scan;Diagnosis\na;mild\nb;None\nc;NA", {}, ["None", "mild"]),
        ("image,grade\na.png,10.0\nb.png,2.0\nc.png,nan", {}, ["2", "10"]),
        (
            "image,label,AC angle\na.png,x,1\nb.png,y,0\nc.png,x,",
            {"attribute": "AC angle", "classes": ["o", "c"]},
            ["o", "c"],
        ),
    ],
)
def test_a_manifest_gives_the_classes(root, text, keys, classes):
    save(filed(root, "abc") / "test.csv", text)
    dataset = opened(root, **keys, **TASK)
    assert dataset.classes == classes
    assert labels_of(dataset) == {"a": classes[1], "b": classes[0], "c": None}


def test_each_half_has_its_pixels_its_class_and_its_scans_group(root):
    scans = {name: picture(name, 48, 128) for name in "ab"}
    for name, scan in scans.items():
        save(root / f"{name}.png", scan)
    save(root / "test.csv", "image,left,right\na.png,open,closed\nb.png,,open")
    assert "data.halves=true" in refusal(root, **TASK)
    dataset = opened(root, halves=True, **TASK)
    assert list(labels_of(dataset).items()) == [
        ("a_left_half", "open"),
        ("a_right_half", "closed"),
        ("b_right_half", "open"),
        ("b_left_half", None),
    ]
    assert column(dataset, "group") == {name: name[0] for name in labels_of(dataset)}
    for name, scan in scans.items():
        np.testing.assert_array_equal(image_of(dataset, f"{name}_left_half"), scan[:, :64])
        np.testing.assert_array_equal(image_of(dataset, f"{name}_right_half"), scan[:, :63:-1])
    save(root / "test.csv", "image,left,right\na.png,closed,open")
    dataset = opened(root, halves=True, **TASK)
    assert dataset.class_ids([row_of(dataset, "a_left_half")]).tolist() == [1]


def test_a_missing_class_and_a_patient_in_two_splits_are_refused(root):
    write_scans(root, patients={"train": 4, "val": 2, "test": 1})
    assert "class closed is missing from the test split" in refusal(root)
    filed(root, ["test/closed/patient0001_5"])
    assert "group patient0001 is in test (test/closed/patient0001_5.png) and train" in refusal(root)
    dataset = opened(root, resplit=True)
    splits = defaultdict(set)
    for name, split in column(dataset, "split").items():
        splits[split].add(labels_of(dataset)[name])
    assert splits == {split: {"open", "closed"} for split in ("train", "val", "test")}
    frames = dataset.frames.to_pylist()
    only_open = next(
        f["group"]
        for f in frames
        if f["split"] == "train" and f["group"] in ("patient0003", "patient0005", "patient0007")
    )
    with pytest.raises(InputError, match="class closed is missing from the train split"):
        select_frames(dataset, settings(root, resplit=True, labeled=[only_open]), 0)


def test_classes_without_the_task_name_the_key(root):
    filed(root, ["open/a", "closed/b"])
    assert "data.task=classification" in refusal(root)
    save(root / "manifest.csv", "image,label\nopen/a.png,open")
    assert "data.task=classification" in refusal(root)


def test_minus_one_is_not_merged_into_one(root):
    save(filed(root, "abc") / "test.csv", "image,label\na,0\nb,1\nc,-1")
    assert "has -1, and 1 is in use too" in refusal(root, **TASK)


def test_doubtful_cells_are_reported(root):
    save(filed(root, "abc") / "test.csv", "image,label,patient\na,+,1\nb,++,#REF!\nc,-,3")
    assert "line 3 has #REF!" in refusal(root, **TASK)
    save(root / "test.csv", "image,label,patient\na,+,1\nb,++,2\nc,-,3")
    [warning] = opened(root, **TASK).summary()["warnings"]
    assert "`-`" in warning and "unlabelled" in warning


def test_one_file_in_two_class_folders_is_reported(root):
    save(filed(root / "test", ["open/a", "closed/b"]) / "closed/a2.png", picture("open/a"))
    [warning] = opened(root, **TASK).summary()["warnings"]
    assert "two classes" in warning and "test/closed/a2.png and test/open/a.png" in warning
