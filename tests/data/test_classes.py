"""What mask values and titles come to mean."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from data.samples import (
    CLASSES,
    HEIGHT,
    WIDTH,
    add,
    add_supervisely,
    corners,
    label_of,
    mask,
    opened,
    picture,
    plain,
    polygon,
    refusal,
    save,
    unsplit,
)
from pupiltune_trainables.data.dataset import IGNORE

FIVE = ["background", "iris", "pupil", "lens", "instrument"]


def with_pixel(name, value):
    ids = mask(name)
    ids[-1, -1] = value
    return ids


def test_ids_are_inferred_and_said_so(root):
    dataset = opened(plain(root))
    assert dataset.classes == ["background", "class_1", "class_2"]
    assert any("inferred" in note for note in dataset.notes)


@pytest.mark.parametrize("classes", [None, CLASSES])
@pytest.mark.parametrize("value", [37, 255])
def test_a_stray_value_is_refused_until_ignored(root, classes, value):
    add(plain(root) / "val", "case3_01", with_pixel("case3_01", value))
    message = refusal(root, classes=classes)
    assert f"value {value}" in message and "val/labels/case3_01.png" in message and "data.ignore" in message
    dataset = opened(root, classes=classes, ignore=value)
    np.testing.assert_array_equal(label_of(dataset, "case3_01"), with_pixel("case3_01", IGNORE))


def test_a_very_rare_next_id_is_not_inferred(root):
    add(unsplit(root, 30), "case001_0", with_pixel("case001_0", 3))
    assert "value 3 is in 1 frame" in refusal(root)


def test_blurred_masks(root):
    save(root / "images/a.png", picture("a"))
    jpeg = save(root / "labels/a.jpg", (mask("a") > 0) * np.uint8(255), quality=60)
    assert "a.jpg is a JPEG" in refusal(root)
    np.testing.assert_array_equal(opened(root, threshold=128).label(0), mask("a") > 0)
    save(root / "labels/a.png", Image.open(jpeg))
    jpeg.unlink()
    assert "blurs" in refusal(root)


def test_palettes_that_number_colours_differently_are_refused(root):
    for name, colours in (("a", "000000 ff0000 00ff00"), ("b", "000000 00ff00 ff0000")):
        (image := Image.fromarray(mask(name))).putpalette(bytes.fromhex(colours))
        add(root, name, image)
    assert "Palettes" in refusal(root)


@pytest.mark.parametrize(
    ("keys", "classes", "ids"),
    [
        ({"classes": {"pupil": 2, "bg": 0, "iris": 1}}, ["bg", "iris", "pupil"], [0, 1, 2]),
        ({"classes": {1: "eye", 2: "eye"}}, ["background", "eye"], [0, 1, 1]),
        ({"classes": {0: "skin", "*": "background"}}, ["background", "skin"], [1, 0, 0]),
        ({"classes": CLASSES, "mapping": {"iris": "background"}}, ["background", "pupil"], [0, 0, 1]),
        ({"classes": CLASSES, "mapping": {"iris": "eye", "pupil": "eye"}}, ["background", "eye"], [0, 1, 1]),
        (
            {"classes": CLASSES, "mapping": {"pupil": "pupil", "*": "background"}},
            ["background", "pupil"],
            [0, 0, 1],
        ),
        ({"classes": CLASSES, "mapping": {1: "pupil", 2: "iris"}}, CLASSES, [0, 2, 1]),
        ({"classes": CLASSES, "ignore": "iris"}, CLASSES, [0, IGNORE, 2]),
        ({"mapping": {1: "ignore", 2: "pupil"}}, ["background", "pupil"], [0, IGNORE, 1]),
    ],
)
def test_mappings(root, keys, classes, ids):
    add(root, "a")
    dataset = opened(root, **keys)
    assert dataset.classes == classes
    np.testing.assert_array_equal(dataset.label(0), np.array(ids)[mask("a")])


def test_titles(root):
    for number in range(6):
        shapes = [
            polygon("Pupil" if number else "Pupill", corners(9, 9, 5, 5)),
            polygon("iris", corners(2, 2, 30, 30)),
        ]
        add_supervisely(root, f"case1_{number}", shapes)
    for classes in (None, CLASSES):
        assert "title 'Pupill' is in 1 frame" in refusal(root, classes=classes)
    assert "Did you mean pupil?" in refusal(root, classes=CLASSES, mapping={"Pupill": "pupl"})
    assert "Put `background` before" in refusal(root, classes=["iris", "pupil"], mapping={"Pupill": "pupil"})
    keys = {"classes": CLASSES, "mapping": {"Pupill": "pupil"}}
    assert any("6 shapes hidden" in note for note in opened(root, **keys).notes)
    assert (opened(root, **keys, order=["iris"]).masks(np.arange(6)) == 2).sum() == 6 * 25
    undrawn = opened(root, classes=CLASSES, mapping={"Pupill": "background"}, order=["iris"])
    assert (undrawn.label(0) == 1).sum() == 30 * 30


def test_cataract_1k_is_painted_in_its_makers_order(root):
    rng = np.random.default_rng(0)
    ids = {"Cornea": 1, "Pupil": 2, "Lens": 3, "Spatula": 4, "Irrigation-Aspiration": 4}
    expected = {}
    for name in ("case5013_01", "case5013_02", "case5013_03"):
        outlines = {title: rng.integers(-5, 70, (7, 2)).tolist() for title in [*ids, "cornea1"]}
        add_supervisely(
            root / "case_5013", name, [polygon(t, outlines[t]) for t in rng.permutation([*outlines])]
        )
        expected[name] = Image.new("L", (WIDTH, HEIGHT))
        for title, value in ids.items():
            ImageDraw.Draw(expected[name]).polygon([tuple(point) for point in outlines[title]], value)
    whole, reduced = opened(root), opened(root, mapping="cataract-1k-instruments")
    assert (whole.classes, reduced.classes) == (FIVE, ["background", "instrument"])
    assert opened(root, classes=FIVE).digest == whole.digest
    assert opened(root, classes=reduced.classes).digest == reduced.digest
    assert any("3 shapes with Cataract-1K's stray titles" in note for note in whole.notes)
    for name, image in expected.items():
        np.testing.assert_array_equal(label_of(whole, name), image)
        np.testing.assert_array_equal(label_of(reduced, name), np.asarray(image) == 4)


@pytest.mark.parametrize(("classes", "highest"), [(None, 4), (FIVE, 4), (None, 1), (FIVE, 1)])
def test_cataract_1k_masks_reduce_to_instruments(root, classes, highest):
    ids = np.resize(np.arange(highest + 1, dtype=np.uint8), (HEIGHT, WIDTH))
    add(root, "a", ids)
    dataset = opened(root, classes=classes, mapping="cataract-1k-instruments")
    assert dataset.classes == ["background", "instrument"]
    np.testing.assert_array_equal(dataset.label(0), ids == highest)


@pytest.mark.parametrize("classes", [None, FIVE])
def test_cataract_1k_binary_masks_are_instruments(root, classes):
    add(root, "case5013_57", np.minimum(mask("a"), 1))
    dataset = opened(root, classes=classes)
    assert dataset.classes == ["background", "instrument"]
    assert any("taken for Cataract-1K's instrument masks" in note for note in dataset.notes)


def write_cadis(root):
    ids = np.resize(np.arange(36, dtype=np.uint8), (HEIGHT, WIDTH))
    for video in (1, 2):
        save(root / f"Video0{video}/Images/Video{video}_frame000090.png", picture(str(video)))
        save(root / f"Video0{video}/Labels/Video{video}_frame000090.png", ids)
    return ids


@pytest.mark.parametrize(
    "keys",
    [{}, {"classes": FIVE}, {"mapping": "cadis-instruments"}, {"classes": ["background", "instrument"]}],
)
def test_cadis(root, keys):
    ids, dataset = write_cadis(root), opened(root, **keys)
    assert dataset.classes == ["background", "instrument"]
    assert dataset.frames["group"].to_pylist() == ["Video01", "Video02"]
    np.testing.assert_array_equal(dataset.label(0), np.isin(ids, [*range(7, 25), 27, 28, 32]))


def test_cadis_classes_can_be_mapped_by_title(root):
    ids, dataset = write_cadis(root), opened(root, mapping={"Pupil": "pupil"})
    assert dataset.classes == ["background", "instrument", "pupil"]
    np.testing.assert_array_equal(dataset.label(0) == 2, ids == 0)


def test_catinstseg_does_not_count_retractors(root):
    titles = ["Angled Incision Knife", "I/A Handpiece", "Eye Retractors"]
    save(root / "test/a.png", picture("a"))
    content = {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": [{"id": number, "name": title} for number, title in enumerate(titles)],
        "annotations": [
            {
                "image_id": 1,
                "category_id": n,
                "segmentation": [[5 * n, 0, 5 * n + 8, 0, 5 * n + 8, 4, 5 * n, 4]],
            }
            for n in range(3)
        ],
    }
    save(root / "test.json", content)
    dataset = opened(root)
    assert dataset.classes == ["background", "instrument"]
    assert dataset.label(0).sum() == dataset.label(0)[:4, :13].size


def test_a_further_source_is_mapped_and_cropped_on_its_own(root, tmp_path):
    add(tmp_path / "clinic", "op7_1", (mask("op7_1") > 0).astype(np.uint8))
    clinic = {"path": tmp_path / "clinic", "crop": {"top": 4}}
    assert "`classes` or `mapping`" in refusal(plain(root), classes=CLASSES, sources=[clinic])
    save(tmp_path / "clinic/dataset.yaml", "classes: [background, Pupille]")
    assert "Did you mean pupil?" in refusal(root, classes=CLASSES, sources=[clinic])
    dataset = opened(root, classes=CLASSES, sources=[clinic | {"mapping": {"Pupille": "pupil"}}])
    np.testing.assert_array_equal(label_of(dataset, "op7_1"), 2 * (mask("op7_1") > 0)[4:])
    np.testing.assert_array_equal(label_of(dataset, "case1_01"), mask("case1_01"))
    assert "Absent from the labels of clinic: iris." in dataset.summary()["warnings"]


def test_a_public_set_that_lacks_classes_is_not_mixed_in_unasked(root, tmp_path):
    write_cadis(tmp_path / "cadis")
    assert "has no iris, pupil" in refusal(plain(root), classes=FIVE, sources=[{"path": tmp_path / "cadis"}])


def test_a_rare_class_that_is_more_than_a_speck_is_inferred(root):
    ids = mask("case001_0")
    ids[-5:, -5:] = 3
    add(unsplit(root, 30), "case001_0", ids)
    np.testing.assert_array_equal(label_of(opened(root), "case001_0"), ids)
