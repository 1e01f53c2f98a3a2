"""`score` on another tool's boxes and probabilities, against pycocotools and scikit-learn."""

import shutil

import numpy as np
import pyarrow.compute as pc
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import roc_auc_score

import pupiltune
from data.boxed import NAMES, coco_content, drawn, write, yolo_text
from data.samples import picture, save
from pupiltune_analysis.scores import headline, read_scores
from pupiltune_spaces.errors import InputError

TESTED = [f"case{number}_01" for number in range(10, 18)]
FRAMES = [("train", "case1_01"), ("val", "case2_01"), *(("test", name) for name in TESTED)]


def predicted(name):
    """Near the true boxes, at times of the wrong class."""
    random = np.random.default_rng(list(name[::-1].encode()))
    return [
        (
            title if random.random() < 0.8 else NAMES[0],
            *(box + random.normal(0, 1, 4)).tolist(),
            random.random(),
        )
        for title, *box in drawn(name) * 2
    ]


def results(image_id=lambda name: 100 + TESTED.index(name), category=lambda number: 5 + 2 * number):
    return [
        {"image_id": image_id(name), "category_id": category(NAMES.index(title)), "bbox": box, "score": score}
        for name in TESTED[1:]
        for title, *box, score in predicted(name)
    ]


def yolo_folder(folder, names=NAMES):
    for name in TESTED[1:]:
        save(folder / f"labels/{name}.txt", yolo_text(predicted(name), names))
    return folder


@pytest.fixture(scope="module")
def expected():
    truth = COCO()
    truth.dataset = coco_content({name: drawn(name) for name in TESTED})
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(results()), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert 0.1 < evaluation.stats[0] < 0.9
    return pytest.approx(evaluation.stats[0], abs=1e-6)


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("coco", ""),
        ("coco", "test/_annotations.json"),
        ("voc", ""),
        ("via", "test"),
        ("ultralytics", "labels/test"),
    ],
)
def test_map_equals_pycocotools_for_any_labels(root, tmp_path, expected, kind, part):
    labels = write(root, kind, FRAMES) / part
    by_id = results() if kind == "coco" else results(str, lambda number: number + 1)
    for predictions in (save(tmp_path / "results.json", by_id), yolo_folder(tmp_path / "yolo")):
        pupiltune.score(predictions, labels, out=tmp_path / "scores.csv")
        scores = read_scores(tmp_path / "scores.csv")
        assert headline(scores) == expected
        assert scores["group"].to_pylist() == [name[:6] for name in TESTED]


def test_labels_need_no_images_unless_pixels_meet_shares(root, tmp_path, expected):
    shutil.rmtree(write(root / "yolo", "ultralytics", FRAMES) / "images")
    shutil.rmtree(write(root / "voc", "voc", FRAMES) / "JPEGImages")
    for kind in ("yolo", "voc"):
        assert headline(pupiltune.score(yolo_folder(tmp_path / "found"), root / kind)) == expected
    with pytest.raises(InputError, match="without the images"):
        pupiltune.score(save(tmp_path / "results.json", results(str, int)), root / "yolo")


def test_class_numbers_that_could_mean_two_things_must_be_named(root, tmp_path, expected):
    write(root, "voc", FRAMES)
    middle = save(tmp_path / "results.json", results(str, lambda number: 1))
    with pytest.raises(InputError, match=r"count from 0 or from 1.*--names"):
        pupiltune.score(middle, root)
    named = [
        one | {"category_id": 9 - one["category_id"], "category_name": NAMES[one["category_id"]]}
        for one in results(str, int)
    ]
    assert headline(pupiltune.score(save(middle, named), root)) == expected
    backwards = yolo_folder(tmp_path / "yolo", NAMES[::-1])
    assert headline(pupiltune.score(backwards, root, names="ulcer,naevus,cyst")) == expected
    with pytest.raises(InputError, match="wart is predicted"):
        pupiltune.score(backwards, root, names="ulcer,naevus,wart")


def test_results_for_the_validation_split_use_its_ids(root, tmp_path, expected, capsys):
    write(root, "coco", [("train", "case1_01"), ("test", "case2_01"), *(("val", name) for name in TESTED)])
    scores = pupiltune.score(save(tmp_path / "results.json", results()), root)
    assert set(scores["split"].to_pylist()) == {"val"} and headline(scores) == expected
    assert "101 is case11_01.png" in " ".join("".join(capsys.readouterr()).split())


def test_roboflows_parent_category_is_no_class(root, tmp_path, expected):
    content = coco_content({name: drawn(name) for name in TESTED})
    for shape in content["annotations"]:
        shape["category_id"] = (shape["category_id"] - 3) // 2
    content["categories"] = [
        {"id": number, "name": name, "supercategory": "eyes" if number else "none"}
        for number, name in enumerate(["eyes", *NAMES])
    ]
    labels = save(root / "test.json", content)
    from_one = save(tmp_path / "results.json", results(str, lambda number: number + 1))
    assert headline(pupiltune.score(from_one, labels)) == expected
    with pytest.raises(InputError, match=r"(?s)--names.*has class 0"):
        pupiltune.score(save(tmp_path / "results.json", results(str, int)), labels)


def test_a_name_in_both_held_out_splits_is_noted(root, tmp_path, capsys):
    for split in ("val", "test"):
        for number, title in enumerate(["open", "closed"]):
            save(root / f"{split}/{title}/{number}.png", picture(split + title))
    pupiltune.score(save(tmp_path / "p.csv", "image,closed\n0,0.2\n1,0.7"), root)
    assert "read as the test's" in " ".join("".join(capsys.readouterr()).split())


def test_a_drawn_split_is_the_one_that_training_gets(root, tmp_path):
    frames = [("all", name) for name in TESTED]
    for _, name in frames:
        save(tmp_path / f"yolo/{name}.txt", yolo_text(predicted(name)))
    keys = ["data.task=detection", "data.resplit=true", "data.size=32"]
    splits = pupiltune.data_check(write(root, "coco", frames), overrides=keys)["splits"]
    scores = pupiltune.score(tmp_path / "yolo", root, overrides=keys)
    assert (
        scores["split"].to_pylist()
        == ["test"] * splits["test"]["labeled"] + ["val"] * splits["val"]["labeled"]
    )
    assert len(pupiltune.score(tmp_path / "yolo", root)) == len(TESTED)


@pytest.fixture
def graded(root):
    """The file, class id and probability of `closed` for each image."""
    random, rows = np.random.default_rng(0), []
    for number in range(24):
        file = f"{'val' if number < 8 else 'test'}/{['open', 'closed'][number % 2]}/{number // 2:03}_{number % 2}.png"
        save(root / file, picture(file))
        rows.append((file, number % 2, round(random.uniform(0, 0.3) + 0.1 * (number % 2), 4)))
    return rows


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("image,closed,open", lambda file, p: f"{file},{p},{1 - p}"),
        (
            "File name;Probability",
            lambda file, p: f"C:\\scans\\{file.replace('/', chr(92))};{str(p).replace('.', ',')}",
        ),
        (
            "image,part,class,probability",
            lambda file, p: f"{file},whole,open,{1 - p}\n{file},whole,closed,{p}",
        ),
        ("id,label,prob_0,prob_1", lambda file, p: f"{file[-9:-4]},x,{1 - p},{p}"),
    ],
)
def test_auc_equals_scikit_learns_and_the_threshold_comes_from_validation(
    root, tmp_path, graded, header, line
):
    table = save(tmp_path / "p.csv", "\n".join([header, *(line(file, p) for file, _, p in graded)]))
    scores = pupiltune.score(table, root).filter(pc.field("split") == "test")
    _, truth, values = zip(*graded[8:], strict=True)
    assert headline(scores) == pytest.approx(roc_auc_score(truth, values))
    assert min(p for *_, p in graded[:8]) < scores["threshold"][0].as_py() < max(p for *_, p in graded[:8])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("image,closed\n005_0,2.5", "line 2 has 2.5"),
        ("image,open,closed\n005_0,0.9,0.9", "adds up to 1.8"),
        ("image,closed\n005_0,0.1\n005_0.png,0.2", "line 3 has 005_0.png again"),
        ("image,closed\n777_0,0.1", "line 2 has 777_0"),
        ("image,closed\n005_0,0.1", "needs a prediction"),
        ("image,class,probability\n005_0,open,0.9", "a row for each class"),
        ("image,predicted,probability\n005_0,open,0.9", "never under 0.5"),
        ("image,closed,probability\n005_0,0,0.3\n005_1,1,0.2", "may be the true labels"),
        (
            "image,class,probability\n005_0,open,0.9\n005_0,closed,0.1\n005_0,open,0.9",
            "line 4 has 005_0 again",
        ),
        ("image,narrow\n005_0,0.1", "p_closed"),
    ],
)
def test_faulty_probabilities_are_refused(root, tmp_path, graded, text, words):
    with pytest.raises(InputError, match=words):
        pupiltune.score(save(tmp_path / "p.csv", text), root)
