"""Groups, copies, splits and the unlabelled pool."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from data.samples import (
    ALL,
    FRAMES,
    HEIGHT,
    WIDTH,
    add,
    column,
    opened,
    picture,
    plain,
    refusal,
    save,
    unsplit,
)


def as_jpeg(pixels, quality=60):
    Image.fromarray(np.ascontiguousarray(pixels)).save(content := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(content))


def blank_label(pixels):
    return np.eye(*pixels.shape[:2], dtype=np.uint8)


@pytest.mark.parametrize(
    "expected",
    [
        {"images/case5013_01": "case5013", "images/case_53153_03": "case_53153"},
        {"images/patient038_frame01_slice_3": "patient038", "images/Video1_frame000090": "Video1"},
        {"images/smith_left_0001": "smith_left", "images/17_right": "17"},
        {"images/BloodImage_001": "BloodImage_001", "images/BloodImage_002": "BloodImage_002"},
        {"images/op_mp4-7_jpg.rf.0a1b": "op_mp4", "images/30_jpg.rf.0a1b": "30"},
        {"surgery2021/anna/images/0001": "anna", "surgery2021/bert/images/0002": "bert"},
        {"site/case_7/left/images/x1": "case_7", "site/case_8/images/x2": "case_8"},
    ],
)
def test_default_groups(root, expected):
    for file in expected:
        add(root / file.rpartition("images/")[0], file.rpartition("/")[2])
    assert column(opened(root), "group") == {
        file.rpartition("/")[2]: group for file, group in expected.items()
    }


def test_patterns_for_group_and_volume(root):
    add(root, "A7x_ed_1")
    dataset = opened(root, group=r"^(A\d+)", volume=r"(.*)_\d+$")
    assert dataset.frames.select(["group", "volume"]).to_pylist() == [{"group": "A7", "volume": "A7x_ed"}]
    message = refusal(root, group="(B)", volume="(C)")
    assert "data.group '(B)'" in message and "data.volume '(C)'" in message


@pytest.mark.parametrize("name", ["case1_09", "Case_001_09"])
def test_a_group_in_two_splits(root, name):
    add(plain(root) / "test", name)
    message = refusal(root)
    assert f"test/images/{name}.png" in message and "data.resplit=true" in message
    splits = column(opened(root, resplit=True), "split")
    assert splits[name] == splits["case1_01"] == splits["case1_02"]


def test_a_case_spread_over_batch_folders_still_leaks(root):
    add(root / "train/monday", "case1_01")
    add(root / "test/tuesday", "case1_02")
    assert "group case1 is in" in refusal(root)


def test_numbering_that_restarts_in_each_split_is_no_leak(root):
    for split in FRAMES:
        add(root / split, "img_001", image=picture(split))
    assert opened(root).frames["image"].to_pylist() == ["img_001"] * 3
    assert len(set(opened(root, folds=3).frames["image"].to_pylist())) == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda pixels: pixels,
        as_jpeg,
        np.fliplr,
        np.rot90,
        lambda pixels: as_jpeg(np.rot90(np.flipud(pixels), 3)),
        lambda pixels: cv2.resize(pixels, (200, 200)),
    ],
    ids=["same", "re-encoded", "flipped", "turned", "all three", "resized"],
)
def test_a_copy_in_two_splits(root, change):
    copy = change(picture("case2_02"))
    add(plain(root) / "test", "case9_01", blank_label(copy), copy)
    message = refusal(root)
    assert "is a copy of" in message and "case2_02" in message and "case9_01" in message
    for seed in range(4):
        splits = column(opened(root, resplit=True, split_seed=seed), "split")
        assert splits["case9_01"] == splits["case2_01"] == splits["case2_02"]


def test_blank_frames_and_other_takes_of_one_scene_are_not_copies(root):
    scene = cv2.circle(np.full((HEIGHT, WIDTH, 3), 60, np.uint8), (30, 24), 14, (200, 200, 200), -1)
    for number, split in enumerate(FRAMES):
        noise = np.random.default_rng(number).integers(0, 20, scene.shape, np.uint8)
        add(root / split, f"case{number}_1", image=scene + noise)
        add(root / split, f"case{number}_2", image=scene * 0)
    assert len(opened(root)) == 6


def test_bare_frames_of_a_video_are_not_split_at_random(root):
    panorama = picture("panorama", HEIGHT, 4 * WIDTH)
    for number in range(30):
        add(root, f"frame_{number:03}", image=panorama[:, 3 * number :][:, :WIDTH])
    assert "each resemble the next" in refusal(root)
    assert len(opened(root, group="(.*)")) == 30


def test_unrelated_numbered_photos_are_split_one_by_one(root):
    for number in range(30):
        add(root, f"frame_{number:03}")
    assert [split["groups"] for split in opened(root).summary()["splits"].values()] == [24, 3, 3]


def test_a_folder_without_splits_is_split_by_group(root):
    dataset = opened(unsplit(root, 20))
    assert [(s["groups"], s["labeled"]) for s in dataset.summary()["splits"].values()] == [
        (16, 32),
        (2, 4),
        (2, 4),
    ]
    assert len(dataset.scored_rows()) == 40
    save(root / "unlabeled/case777_1.png", picture("more"))
    assert column(opened(root, size=16), "split") == column(dataset, "split") | {"case777_1": "train"}
    assert column(opened(root, split_seed=1), "split") != column(opened(root), "split")


def test_held_out_groups_stay_out_of_the_pool(root):
    plain(root)
    save(root / "train/images/case3_77.png", picture("of validation"))
    save(root / "train/images/case1_77.png", picture("of training"))
    save(root / "unlabeled/batch1/case_3_78.png", picture("also of validation"))
    save(root / "unlabeled/batch1/case8_01.png", picture("new"))
    save(root / "unlabeled/renamed/0001.png", as_jpeg(picture("case3_01")))
    save(root / "unlabeled/renamed/0002.png", picture("beside the copy"))
    dataset = opened(root)
    kept_out = {name for name, split in column(dataset, "split").items() if split == "kept-out"}
    assert kept_out == {"case3_77", "case_3_78", "0001", "0002"}
    summary = dataset.summary()
    assert (summary["kept_out"], summary["splits"]["train"]["unlabeled"]) == (4, 2)
    assert summary["held_out_without_pool"] == ["case4"]


def test_the_pool_is_matched_by_file_name_when_a_manifest_names_patients(root):
    rows = [f"{split}/images/{name}.png,P{name[4]}" for split, name in ALL]
    save(plain(root) / "manifest.csv", "\n".join(["image,patient", *rows]))
    for name in ("case1_50", "case4_50"):
        save(root / f"unlabeled/{name}.png", picture(name))
    splits = column(opened(root), "split")
    assert (splits["case1_50"], splits["case4_50"]) == ("train", "kept-out")


def test_a_name_as_macos_spells_it_is_the_same_group(root):
    add(root / "train", "M\u00fcller7_01")
    add(root / "test", "Mu\u0308ller7_02")
    assert "must lie in one split" in refusal(root)


def test_sources_share_group_names_unless_told(root, tmp_path):
    add(tmp_path / "other", "case1_50")
    other = {"path": tmp_path / "other", "split": "test"}
    assert "group case1 is in" in refusal(plain(root), sources=[other])
    assert column(opened(root, sources=[other | {"own_groups": True}]), "split")["case1_50"] == "test"


def disc(side=64, ground=(30, 30, 30), colour=(200, 180, 160), radius=14):
    return cv2.circle(np.full((side, side, 3), ground, np.uint8), (side // 2, side // 2), radius, colour, -1)


def grainy(number):
    noise = np.random.default_rng(number).normal(0, 3, (256, 256, 3))
    return (disc(256, radius=60) + noise).astype(np.uint8)


@pytest.mark.parametrize(
    "drawing",
    [
        lambda number: disc(ground=(20 + 10 * number,) * 3),
        lambda number: disc(ground=[(100, 0, 0), (0, 51, 0), (0, 0, 255)][number]),
        lambda number: disc(256, radius=40 + number),
        lambda number: cv2.circle(disc(128, radius=30), (10 + 3 * number, 10), 2, (255, 255, 255), -1),
        grainy,
    ],
    ids=["brightness", "colours of one grey", "radius", "a moved dot", "faint noise"],
)
def test_simple_drawings_are_copies_only_when_they_are_the_same(root, drawing):
    for number, split in enumerate(FRAMES):
        add(root / split, f"case{number}_1", blank_label(drawing(number)), drawing(number))
    assert len(opened(root, size=256)) == 3
    copy = as_jpeg(np.rot90(drawing(0)), 90)
    add(root / "test", "case9_1", blank_label(copy), copy)
    assert "has 1 problem" in (message := refusal(root, size=256)) and "is a copy of" in message


def test_bare_frames_that_the_user_split_at_random_leak(root):
    panorama = picture("panorama", HEIGHT, 4 * WIDTH)
    for number in range(30):
        split = "train" if number % 5 else "val"
        add(root / split, f"frame_{number}", image=panorama[:, 3 * number :][:, :WIDTH])
    assert "each resemble the next" in refusal(root)
    assert len(opened(root, group="(.*)")) == 30


def test_names_of_diagnoses_need_not_be_groups(root):
    for split in FRAMES:
        for name in ("normal_1", "mild_1"):
            add(root / split, name, image=picture(split + name))
    assert "data.group='(.*)'" in refusal(root)
    assert len(set(opened(root, group="(.*)").frames["group"].to_pylist())) == 6


@pytest.mark.parametrize("name", ["eye_{number}", "eye_{split}_{number}", "{split}_eye_{number}"])
def test_a_word_that_all_names_share_is_no_group(root, name):
    for number, (split, _) in enumerate(ALL):
        add(root / split, name.format(split=split, number=number))
    add(root / "train", "extra")
    assert [split["groups"] for split in opened(root).summary()["splits"].values()] == [5, 1, 1]


def test_a_video_spread_over_batch_folders_leaks_under_any_name(root):
    add(root / "train/monday", "op17_01")
    add(root / "test/tuesday", "op17_02")
    assert "group op17 is in" in refusal(root)


@pytest.mark.parametrize("name", ["anna.mp4_0001", "anna_mp4-7_jpg.rf.0a1b"])
def test_frames_named_after_a_video_file_match_it_in_the_pool(root, name):
    add(plain(root) / "test", name)
    save(root / "unlabeled/anna_0500.png", picture("later"))
    assert column(opened(root), "split")["anna_0500"] == "kept-out"


@pytest.mark.parametrize(
    "folders",
    [
        ("TrainDataset", "ValidationSet", "testset"),
        ("train_split", "eval", "holdout"),
        ("eye_train", "eye_val", "eye_test"),
        ("my_test_data/train", "my_test_data/val", "my_test_data/test_external"),
    ],
)
def test_other_names_of_splits(root, folders):
    for split, name in ALL:
        add(root / dict(zip(FRAMES, folders, strict=True))[split], name)
    dataset = opened(root)
    assert column(dataset, "split") == {name: split for split, name in ALL}
    assert column(dataset, "group") == {name: name[:5] for _, name in ALL}


def test_splits_in_file_names(root):
    expected = {f"{split}_{number}": split for number, (split, _) in enumerate(ALL)}
    for name in expected:
        add(root, name)
    assert column(opened(root), "split") == expected


def test_a_split_word_alone_makes_no_split(root):
    dataset = opened(unsplit(root / "first_test", 10).parent)
    assert [split["groups"] for split in dataset.summary()["splits"].values()] == [8, 1, 1]


def test_frames_beside_the_splits_are_said_to_train(root):
    add(plain(root) / "more", "case7_01")
    assert any("In no split" in note and "case7_01" in note for note in opened(root).notes)


def test_a_single_group_is_warned_of(root):
    assert "needs validation frames" in opened(unsplit(root, 1)).summary()["warnings"][0]
