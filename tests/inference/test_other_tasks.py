import csv
import json

import numpy as np
import pytest
from PIL import Image

import pupiltune
from filming import film, played
from pupiltune import InputError
from pupiltune_analysis.scores import read_scores
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.inference.boxes import Boxes
from tiny import TINY_FOR, tiny_job, trained

LEARNS = {"train.steps": 40, "train.validations": 1, "optimizer.name": "adamw", "optimizer.lr": 3e-3}


def run_of(data, folder, task, values):
    job = tiny_job(data, folder, TINY_FOR[task] | LEARNS | values, "supervised").with_test_split()
    trained(job)
    return job


def through_onnx(run, frame):
    import onnxruntime

    session = onnxruntime.InferenceSession(pupiltune.export(run, out=run.parent / "model.onnx"))
    return session.run(None, {"frame": frame})[0], session.get_modelmeta().custom_metadata_map


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_boxes_are_the_scored_ones_in_the_image_s_pixels(lesions, tmp_path):
    values = {"data.fit": "pad", "data.crop": {"left": 9, "top": 2}}
    job = run_of(lesions, tmp_path / "run", "detection", values)
    sample, model = job.folder.samples()[0], pupiltune.load(job.folder.path)
    [image] = (path for path in lesions.rglob(f"{sample.name}.*") if path.suffix in (".png", ".jpg"))
    frame = np.array(Image.open(image))
    boxes, scored = model(frame), sample.prediction[~np.isnan(sample.prediction[:, 0])]
    dataset = open_dataset(job.config.data)
    row = dataset.frames["image"].to_pylist().index(sample.name)
    rows, columns = dataset.window(row)
    inside = scored[:, :4].clip([columns.start, rows.start] * 2, [columns.stop, rows.stop] * 2)
    assert len(boxes) and np.allclose(boxes[:, 4:], scored[:, 4:], atol=1e-4)
    assert np.allclose(dataset.fitted(row, boxes[:, :4] - [9, 2, 9, 2]), inside, atol=0.01)

    pupiltune.predict(job.folder.path, image, out=tmp_path / "out", coco=True)
    listed, results = (
        table(tmp_path / "out/images.csv"),
        json.loads((tmp_path / "out/results.json").read_text()),
    )
    assert [one["class"] for one in listed] == [model.classes[one["category_id"] - 1] for one in results]
    assert np.allclose(
        [one["bbox"] for one in results], np.c_[boxes[:, :2], boxes[:, 2:4] - boxes[:, :2]], atol=0.01
    )
    assert np.allclose(through_onnx(job.folder.path, frame)[0][0], boxes[0], atol=0.5)
    with pytest.raises(InputError, match="gives no masks"):
        pupiltune.predict(job.folder.path, image, out=tmp_path / "out", masks=True)


def test_only_confident_boxes_are_drawn_and_unknown_ones_in_white():
    boxes = np.float32([[10, 10, 90, 60, 1, 0.9], [110, 10, 190, 60, 0, 0.1]])
    picture = Boxes(boxes, ["cyst", "unknown"]).drawn(np.zeros((100, 200, 3), np.uint8))
    assert (picture[59, 10:90] == 255).all() and not picture[:, 100:].any()


def test_each_half_gets_its_scored_probability_and_decision(scans, tmp_path):
    run = run_of(scans, tmp_path / "run", "classification", {"data.halves": True}).folder
    scores = [row for row in read_scores(run.scores_file).to_pylist() if row["split"] == "test"]
    pupiltune.predict(run.path, scans, out=tmp_path / "out")
    listed = table(tmp_path / "out" / "images.csv")
    for row in scores:
        stem, part, _ = row["image"].rsplit("_", 2)
        own = [one for one in listed if f"{stem}." in one["image"] and one["part"] == part]
        assert [float(one["probability"]) for one in own] == pytest.approx(row["probabilities"], abs=1e-4)
        assert [one["class"] for one in own if one["decided"] == "1"] == [row["predicted"]]
    frame = np.array(Image.open(scans / own[0]["image"]).convert("RGB"))[:, 1:]
    found, about = through_onnx(run.path, frame)
    assert np.allclose(found, pupiltune.predict(run.path, frame), atol=0.01)
    assert float(about["threshold"]) == scores[0]["threshold"]
    pupiltune.predict(run.path, film(tmp_path / "a.mp4", [frame[:, 1:]] * 3), out=tmp_path / "b.mp4")
    assert len(played(tmp_path / "b.mp4")[0]) == 3 and len(table(tmp_path / "b.csv")) == 3 * 2 * 2
