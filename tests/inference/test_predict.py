import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from scipy import ndimage

import pupiltune
from pupiltune import InputError
from pupiltune.inputs import load_data_settings
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.inference import latency
from pupiltune_trainables.inference.masks import Mask
from pupiltune_trainables.run_folder import RunFolder
from tiny import cli


@pytest.fixture
def frame(videos):
    return np.array(Image.open(min((videos / "test" / "images").iterdir())))


def saved(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "values",
    [
        {"data.fit": "pad", "scoring.flips": True, "scoring.largest_region": True},
        {"data.resize": "nearest", "data.crop": {"left": 7, "top": 3, "right": 2}},
    ],
)
def test_masks_are_those_that_were_scored(videos, run, tmp_path, values):
    values = values | {"model.start_from": str(run), "train.steps": 1, "optimizer.lr": 1e-6}
    scores = pupiltune.train(run / "config.yaml", out=tmp_path / "run", overrides=values).scores.to_pylist()
    pupiltune.predict(tmp_path / "run", videos / "test", out=tmp_path / "out")
    classes, kept = pupiltune.load(run).classes, np.s_[3:, 7:-2] if "data.crop" in values else np.s_[:]
    tested = [row for row in scores if row["split"] == "test"]
    assert sum(row["tp"] for row in tested)
    for row in tested:
        mask = np.array(Image.open(tmp_path / "out" / "masks" / "images" / f"{row['image']}.png"))
        label = np.array(Image.open(videos / "test" / "labels" / f"{row['image']}.png"))
        found, true = (ids == classes.index(row["class"]) for ids in (mask, label))
        assert (row["tp"], row["tp"] + row["fp"]) == ((found & true)[kept].sum(), found.sum())


def test_a_large_turned_jpeg_reaches_the_network_as_in_training(run, frame, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    photo = saved(tmp_path / "test" / "images" / "a.jpg", cv2.resize(frame, (701, 531)), exif=exif)
    saved(tmp_path / "test" / "labels" / "a.png", np.tri(701, 531, dtype=np.uint8))
    packed = open_dataset(load_data_settings({"path": str(tmp_path), "size": 32})).images(np.array([0]))
    fitted = pupiltune.load(run).read(str(photo))
    assert fitted.frame.shape == (701, 531, 3)
    assert np.array_equal(fitted.inputs, packed)


def test_arrays_and_files_of_every_kind_agree(run, frame, tmp_path):
    grey, model = frame[:45, :63, 0], pupiltune.load(run)
    kinds = {
        "rgb": (frame, frame),
        "rgba": (np.dstack([frame, np.full(frame.shape[:2], 9, np.uint8)]), frame),
        "grey": (grey, np.dstack([grey] * 3)),
        "deep": (grey.astype(np.uint16) * 257, np.dstack([grey] * 3)),
    }
    for name, (pixels, _) in kinds.items():
        saved(tmp_path / "in" / f"{name}.png", pixels)
    assert pupiltune.predict(run, tmp_path / "in", out=tmp_path / "out").frames == 4
    for name, (pixels, plain) in kinds.items():
        assert np.array_equal(model(pixels), model(plain))
        assert np.array_equal(Image.open(tmp_path / "out" / "masks" / f"{name}.png"), model(plain))
    assert np.array_equal(
        pupiltune.predict(run, np.stack([frame, frame[::-1]])), [model(frame), model(frame[::-1])]
    )
    with pytest.raises(InputError, match=r"shape \[3, 48, 64\]"):
        model(frame.transpose(2, 0, 1))


def test_the_command_writes_a_mask_an_overlay_and_a_table(run, frame, tmp_path):
    done = cli(
        "predict", run, saved(tmp_path / "a.png", frame), "--out", tmp_path / "m.png", "--side-by-side"
    )
    assert "1 frame in" in done.stdout, done.stderr
    mask, classes = np.array(Image.open(tmp_path / "m.png")), pupiltune.load(run).classes
    assert Image.open(tmp_path / "m-overlay.jpg").size == (128, 48)
    rows = list(csv.DictReader((tmp_path / "m.csv").read_text().splitlines()))
    assert [row["class"] for row in rows] == classes[1:] and len(np.unique(mask)) > 2
    for index, row in enumerate(rows, 1):
        assert int(row["area"]) == (mask == index).sum()
        centre = [float(row[axis]) for axis in "yx" if row[axis]]
        expected = ndimage.center_of_mass(mask == index) if int(row["area"]) else []
        assert centre == pytest.approx(expected, abs=0.01)


def test_an_overlay_changes_only_what_was_found(frame):
    mask = np.zeros(frame.shape[:2], np.uint8)
    mask[5:20, 9:30] = 2
    assert np.array_equal((Mask(mask, "abc").drawn(frame) != frame).any(2), mask > 0)


def test_polygons_draw_the_mask_again_with_its_holes(tmp_path):
    mask = np.zeros((200, 300), np.uint8)
    for radius, value in [(90, 1), (50, 2), (15, 0)]:
        cv2.circle(mask, (120, 100), radius, value, -1)
    mask[10:30, 250:], mask[100, 280] = 1, 2
    shapes = Mask(mask, "abc").annotations()
    coco = COCO()
    coco.imgs = {1: {"height": 200, "width": 300}}
    assert sorted(shape["category_id"] for shape in shapes) == [1, 1, 2]
    for index in (1, 2):
        drawn = sum(
            coco.annToMask(shape | {"image_id": 1}) for shape in shapes if shape["category_id"] == index
        )
        assert (drawn != (mask == index)).sum() < 0.03 * (mask == index).sum()
    assert [250, 10, 50, 20] in [shape["bbox"] for shape in shapes]


def test_inputs_that_share_a_stem_keep_their_own_results(run, frame, tmp_path):
    names = ["a.png", "a.jpg", "A.png", "b/a.png"]
    for cut, name in enumerate(names):
        saved(tmp_path / "in" / name, frame[cut:])
    pupiltune.predict(run, tmp_path / "in", out=tmp_path / "out", coco=True)
    masks = list((tmp_path / "out" / "masks").rglob("*.png"))
    assert sorted(Image.open(mask).height for mask in masks) == [45, 46, 47, 48]
    assert len({str(mask).lower() for mask in masks}) == 4
    listed = json.loads((tmp_path / "out" / "annotations.json").read_text())["images"]
    assert {one["file_name"]: 48 - one["height"] for one in listed} == {
        name: at for at, name in enumerate(names)
    }


def test_no_input_is_overwritten_and_no_one_else_s_file(run, frame, tmp_path):
    image = saved(tmp_path / "in" / "a.png", frame)
    (tmp_path / "soft.png").symlink_to(image)
    (tmp_path / "hard.png").hardlink_to(image)
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "masks").symlink_to(image.parent)
    saved(tmp_path / "labelled" / "masks" / "a.png", frame[..., 0])
    before = contents(tmp_path)
    for out in ("in/a.png", "in/../in/a.png", "soft.png", "hard.png", "linked"):
        with pytest.raises(InputError, match="is an input"):
            pupiltune.predict(run, image, out=tmp_path / out)
    with pytest.raises(InputError, match="did not write it"):
        pupiltune.predict(run, image, out=tmp_path / "labelled")
    with pytest.raises(InputError, match="to be a folder"):
        pupiltune.predict(run, image, out=image / "more")
    assert contents(tmp_path) == before


def test_a_rerun_replaces_its_own_results_unless_they_were_corrected(run, frame, tmp_path):
    saved(tmp_path / "a.png", frame)
    for out in (tmp_path, tmp_path, tmp_path / "inner", tmp_path / "inner"):
        assert pupiltune.predict(run, tmp_path, out=out).frames == 1
    saved(tmp_path / "masks" / "a.png", frame[..., 0])
    with pytest.raises(InputError, match="changed since"):
        pupiltune.predict(run, tmp_path, out=tmp_path)


def test_a_damaged_image_is_named_and_the_rest_are_done(run, frame, tmp_path):
    good = saved(tmp_path / "in" / "b.png", frame)
    (tmp_path / "in" / "a.png").write_bytes(good.read_bytes()[:200])
    with pytest.raises(InputError, match=r"a\.png: it is damaged"):
        pupiltune.predict(run, good.parent, out=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out" / "masks").iterdir()] == ["b.png"]


def test_a_model_from_a_larger_machine_runs_here_and_gives_its_latency(run, tmp_path, capsys):
    config = shutil.copytree(run, tmp_path / "run") / "config.yaml"
    config.write_text(
        config.read_text().replace("device: cpu", "device: cuda").replace("threads: 1", "threads: 999")
    )
    assert len(pupiltune.evaluate(config.parent))
    assert "99th percentile" in capsys.readouterr().out
    with pytest.raises(InputError, match=r"data\.size cannot be set"):
        pupiltune.load(run, overrides=["data.size=64"])


def test_another_input_s_results_and_other_tables_are_kept(run, frame, tmp_path, monkeypatch):
    monkeypatch.setattr(latency, "_MOST_A_SECOND", 1)  # or each evaluation times 300 frames
    first, second = (saved(tmp_path / name / "a.png", frame).parent for name in "xy")
    saved(first / "a_mask.png", frame[..., 0])
    assert pupiltune.predict(run, first, out=tmp_path / "out").frames == 1
    with pytest.raises(InputError, match="result for another input"):
        pupiltune.predict(run, second, out=tmp_path / "out")
    with pytest.raises(InputError, match="not a table of scores"):
        pupiltune.evaluate(run, out=tmp_path / "out" / "images.csv")
    for overrides in (["data.size=64"], {"data": {"size": 64, "path": RunFolder(run).config().data.path}}):
        with pytest.raises(InputError, match=r"data\.size was settled"):
            pupiltune.evaluate(run, overrides=overrides)
    plain, flipped = (
        pupiltune.evaluate(run, out=tmp_path / "scores.csv", overrides=["train.threads=1", *keys])
        for keys in ([], ["scoring.flips=true"])
    )
    assert plain != flipped


def test_a_thin_tool_that_vanishes_is_noticed():
    mask = np.zeros((300, 400), np.uint8)
    mask[100:102, 100:250] = 1
    assert Mask(mask, "ab").agreement(0 * mask) > 0.995
    assert Mask(mask, "ab").loses_a_class(0 * mask) and not Mask(mask, "ab").loses_a_class(np.roll(mask, 3))
