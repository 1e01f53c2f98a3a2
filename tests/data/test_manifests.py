"""Lists of frames, and dataset.yaml, as people save them."""

import numpy as np
import pytest
from pydantic import ValidationError

from data.samples import (
    ALL,
    CLASSES,
    add_supervisely,
    assert_is_the_sample,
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
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.dataset import with_dataset_yaml


def manifest(root):
    lines = ["image,label,group,split,site"]
    for number, (split, name) in enumerate(ALL):
        save(root / f"pictures/{name}.png", picture(name))
        save(root / f"drawn/{number}.png", mask(name))
        lines.append(f"pictures/{name}.png,drawn/{number}.png,00{name[4]},{split},Zürich")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace(",", ";").replace("/", "\\"),
        lambda text: "sep=\t\n" + text.replace(",", "\t"),
        lambda text: (
            "Our frames,,,,\n,,,,\n" + text.replace("\n", "\n,,,,\n").replace("image,label", "Image , Mask")
        ),
        lambda text: text.replace("pictures/", "C:\\Users\\me\\study\\Pictures\\").replace(
            ",val,", ",Validation,"
        ),
    ],
    ids=["clean", "excel", "tabs", "titled", "other machine"],
)
def test_manifest(root, saved):
    save(root / "manifest.csv", saved(manifest(root)))
    dataset = opened(root, classes=CLASSES)
    assert_is_the_sample(dataset)
    assert column(dataset, "group")["case3_01"] == "003"
    assert set(dataset.frames["site"].to_pylist()) == {"Zürich"}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (lambda text: text.encode("cp1252"), "UTF-8"),
        (lambda text: text.replace(",val,", ",vall,"), "line 6 has vall. Did you mean val?"),
        (lambda text: text.replace("drawn/0", "drawn/x"), "line 2: drawn/x.png"),
        (lambda text: text.replace("image,", "picture,"), "`image` column"),
        (lambda text: text.replace("Zürich", "Zürich, CH"), "line 2 has more cells"),
        (lambda text: text + text.splitlines()[1].replace("train", "test"), "listed once"),
        (lambda text: text.replace("003", "1"), "is in train"),
    ],
)
def test_faulty_manifest(root, saved, cause):
    save(root / "manifest.csv", saved(manifest(root)))
    assert cause in refusal(root)


def test_what_a_manifest_leaves_out_is_told(root):
    text = manifest(root).replace("drawn/1.png", "").splitlines()
    save(root / "manifest.csv", "\n".join(text[:-1]))
    dataset = opened(root)
    assert not column(dataset, "labeled")["case1_02"]
    assert any("no list names them: 3 images" in note for note in dataset.notes)


def test_cataract_1k_fold_lists(root, tmp_path):
    for split, cases in (("train", [5015, 5016, 5017]), ("test", [5013])):
        lines = ["Unnamed: 0,imgs,masks"]
        for case in cases:
            add_supervisely(root / f"case_{case}", f"case{case}_01", [polygon("Lens", corners(1, 2, 3, 4))])
            folder = f"/their/disk/Images_and_Supervisely_Annotations/case_{case}"
            lines.append(f"0,{folder}/img/case{case}_01.png,{folder}/mask_anatomy_inst/case{case}_01.png")
        save(tmp_path / f"fold_0_{split}.csv", "\n".join(lines))
    save(root / "case_5013/mask_anatomy_inst/case5013_01.png", mask("a"))
    dataset = opened(root, manifest=[str(path) for path in tmp_path.glob("*.csv")])
    assert dataset.frames["split"].to_pylist()[0] == "test"
    assert sorted(dataset.frames["split"].to_pylist()[1:]) == ["train", "train", "val"]
    assert "unnamed_0" not in dataset.frames.column_names
    np.testing.assert_array_equal(label_of(dataset, "case5013_01"), mask("a"))
    assert (label_of(dataset, "case5016_01") == 3).sum() == 12


def test_dataset_yaml_fills_only_what_is_unset(root):
    text = "\ufeffsize: 128\r\nvideo_seconds: 1e-1\r\nlabeled: [038, 7]\r\nsources:\r\n- path: ..\\clinic\r\n"
    save(root / "dataset.yaml", text)
    read = DataSettings(**with_dataset_yaml({"path": root, "size": 64}))
    assert (read.size, read.video_seconds, read.labeled) == (64, 0.1, ["038", "7"])
    assert read.sources[0].path == root.parent / "clinic"


@pytest.mark.parametrize(
    ("text", "cause"), [("clases: [a, b]", "Did you mean classes?"), ("size: big", "'big'")]
)
def test_faulty_dataset_yaml(root, text, cause):
    save(root / "dataset.yaml", text)
    with pytest.raises(InputError, match=r"dataset\.yaml") as raised:
        with_dataset_yaml({"path": root})
    assert cause in str(raised.value)


def test_settings_survive_a_round_trip():
    source = {"path": "b", "mapping": {7: "iris"}, "crop": {"top": 3}, "weight": None}
    given = DataSettings(
        path="a", size=[3, 4], classes={"iris": [9, 8, 7]}, ignore=255, labeled=[38], sources=[source]
    )
    assert given.classes == {"#090807": "iris"}
    assert DataSettings.model_validate(given.model_dump(mode="json")) == given


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"group": "case"}, "captures nothing"),
        ({"volume": "("}, "not a regular expression"),
        ({"classes": ["a", "A"]}, "listed twice"),
        ({"classes": 5}, "names no classes"),
        ({"classes": {"iris": None}}, "colours in quotes"),
        ({"mapping": "cadis-instrument"}, "Did you mean cadis-instruments"),
        ({"folds": 3, "fold": 3}, "count from 0"),
        ({"labeled": 0}, "labels no frames"),
    ],
)
def test_impossible_settings(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        DataSettings(**keys)
