"""`train`, `evaluate`, `score` and `compare`, and what a mistake looks like on the command line."""

import json
import shutil
import socket
import subprocess
import sys

import numpy as np
import pyarrow.compute as pc
import pytest
from medpy.metric import binary
from PIL import Image

import pupiltune
from pupiltune.folders import claimed
from pupiltune_analysis.scores import read_scores
from pupiltune_trainables.data.synthetic import CLASSES, write_videos
from tiny import SHAPE, TINY, cli


@pytest.fixture(scope="module")
def run(videos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    pupiltune.train(
        "supervised", data=videos, out=folder, overrides=TINY | {"optimizer.name": "adamw", "train.steps": 30}
    )
    return folder


def own_test_scores(run):
    return read_scores(run / "scores.parquet").filter(pc.field("split") == "test")


def test_evaluate_repeats_the_runs_test_scores_on_a_moved_or_test_only_folder(run, videos, tmp_path):
    shutil.copytree(videos, tmp_path / "moved")
    shutil.copytree(videos / "test", tmp_path / "only/test")
    for data in (None, tmp_path / "moved", tmp_path / "only"):
        assert pupiltune.evaluate(run, data=data).equals(own_test_scores(run))


def test_evaluate_leaves_out_the_videos_that_were_trained_on(run, videos, tmp_path):
    for split in ("train", "val", "test"):
        shutil.copytree(videos / split, tmp_path / "flat", dirs_exist_ok=True)
    assert set(pupiltune.evaluate(run, data=tmp_path / "flat")["group"].to_pylist()) == {"video09", "video10"}


def test_evaluate_matches_another_sets_classes_by_name(run, videos, tmp_path):
    shutil.copytree(videos / "test", tmp_path / "test")
    for path in (tmp_path / "test/labels").iterdir():
        Image.fromarray(255 * (np.array(Image.open(path)) == 2).astype(np.uint8)).save(path)
    scores = pupiltune.evaluate(run, data=tmp_path, overrides=["data.classes=[background, pupil]"])
    assert scores.equals(own_test_scores(run).filter(pc.field("class") == "pupil"))
    with pytest.raises(pupiltune.InputError, match="'cornea', but the model knows"):
        pupiltune.evaluate(run, data=tmp_path, overrides=["data.classes=[background, cornea]"])


@pytest.fixture
def predictions(videos, tmp_path):
    (tmp_path / "predictions").mkdir()
    for path in (videos / "test/labels").iterdir():
        Image.fromarray(np.roll(Image.open(path), 2, axis=1)).convert("RGB").save(
            tmp_path / "predictions" / path.name
        )
    return tmp_path / "predictions"


def test_score_equals_medpy_and_compares_with_a_run(run, videos, predictions, tmp_path):
    names = f"data.classes=[{','.join(CLASSES)}]"
    assert (
        cli("score", predictions, videos / "test/labels", "--out", tmp_path / "s.csv", names).returncode == 0
    )
    rows = [row for row in read_scores(tmp_path / "s.csv").to_pylist() if row["dice"] is not None]
    assert len(rows) > 16
    for row in rows:
        label = np.array(Image.open(videos / f"test/labels/{row['image']}.png")) == CLASSES.index(
            row["class"]
        )
        shifted = np.roll(label, 2, axis=1)
        assert (row["dice"], row["hd95"]) == pytest.approx(
            (binary.dc(shifted, label), binary.hd95(shifted, label))
        )
    comparison = json.loads(cli("compare", tmp_path / "s.csv", run, "--json").stdout)
    assert comparison["ci_low"] < comparison["difference"] < comparison["ci_high"]
    assert comparison["difference"] > 0


def test_score_names_a_missing_prediction(videos, predictions):
    (predictions / "video09_0001.png").unlink()
    with pytest.raises(pupiltune.InputError, match="video09_0001"):
        pupiltune.score(predictions, videos / "test/labels")


def test_training_one_worker_needs_no_ray(videos, tmp_path):
    call = f"pupiltune.train('mean-teacher', data={str(videos)!r}, out={str(tmp_path)!r}, overrides={TINY!r})"
    code = (
        f"import sys; sys.modules['optuna'] = None; import pupiltune; {call}; sys.exit('ray' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_help_status_and_mistakes_wait_for_no_heavy_library(run, videos, tmp_path):
    out, missing = ["--out", tmp_path / "out"], ["--data", tmp_path / "missing"]
    answered = [["--help"], ["search", "--help"], ["presets"], ["status", run]]
    refused = [
        [name, *words, *out]
        for name, preset in [("train", "supervised"), ("search", "auto"), ("ablate", "ablation")]
        for words in (["no-preset"], [preset, *missing], [preset, "--data", videos, "train.stepz=1"])
    ]
    refused += [
        ["evaluate", run, *missing],
        ["evaluate", run, "model.arch=fpn"],
        ["predict", run, videos / "test/images", *out, "scoring.flips=7"],
        ["predict", run, videos / "test/images", "--out", "s3://eyes/masks"],
        ["export", run, "--out", tmp_path / "model.onnx", "scoring.flipz=true"],
    ]
    code = """
import json, sys
from pupiltune.cli import main
statuses = []
for sys.argv[1:] in json.load(sys.stdin):
    try:
        main()
        statuses.append(0)
    except SystemExit as end:
        statuses.append(end.code)
heavy = {"torch", "ray", "scipy", "optuna", "sklearn", "matplotlib", "pandas"}
print(json.dumps([statuses, sorted(heavy & set(sys.modules))]))
"""
    lines = json.dumps(answered + refused, default=str)
    printed = subprocess.check_output([sys.executable, "-c", code], input=lines, text=True)
    assert json.loads(printed.splitlines()[-1]) == [[0] * len(answered) + [2] * len(refused), []]


def test_a_users_own_file_in_out_is_never_overwritten(videos, tmp_path):
    (tmp_path / "config.yaml").write_text("method: {name: supervised}  # mine\n")
    with pytest.raises(pupiltune.InputError, match=r"already holds config\.yaml"):
        pupiltune.train(tmp_path / "config.yaml", data=videos, out=tmp_path, overrides=TINY)
    assert "mine" in (tmp_path / "config.yaml").read_text()


def test_a_folder_in_use_is_refused(videos, tmp_path):
    with claimed(tmp_path / "run.json"), pytest.raises(pupiltune.InputError, match="Another pupiltune"):
        pupiltune.train("supervised", data=videos, out=tmp_path, overrides=TINY)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model.arch": "unett"}, "Did you mean unet"),
        ({"model.encoder": "resnet19"}, "Did you mean resnet18"),
        ({"model.encoder": "tu-nothing"}, "tu-nothing"),
        ({"model.arch": "deeplabv3plus", "model.options": {}, "train.batch_size": 2}, "one frame a worker"),
        ({"train.batch_size": 1}, "Raise the batch size"),
        ({"augment.albumentations": [{"name": "Normalize"}]}, "Remove Normalize"),
    ],
)
def test_what_cannot_train_is_refused_before_anything_is_written(videos, tmp_path, values, message):
    with pytest.raises(pupiltune.InputError, match=message):
        pupiltune.search("mean-teacher", data=videos, out=tmp_path / "out", overrides=TINY | values)
    assert not (tmp_path / "out").exists()


def stray_value(data):
    Image.fromarray(np.full(SHAPE, 9, np.uint8)).save(data / "train/labels/video01_0000.png")


def broken_image(data):
    path = data / "train/images/video01_0001.png"
    path.write_bytes(path.read_bytes()[:300])


def shared_group(data):
    for kind in ("images", "labels"):
        (data / f"train/{kind}/video01_0000.png").rename(data / f"test/{kind}/video01_0000.png")


@pytest.mark.parametrize(
    ("damage", "setting", "named"),
    [
        (None, "optimiser.lr=1", "Did you mean optimizer?"),
        (None, "search.space.method.lambda={low: 5, high: 1}", "method.lambda"),
        (None, "train.workers=999", "train.workers"),
        (stray_value, "train.seed=0", "video01_0000.png"),
        (broken_image, "train.seed=0", "video01_0001.png"),
        (shared_group, "train.seed=0", "video01"),
    ],
)
def test_a_mistake_exits_with_status_2_and_a_few_lines(tmp_path, damage, setting, named):
    write_videos(
        tmp_path / "data", videos={"train": 2, "val": 1, "test": 1}, frames=4, shape=SHAPE, labeled_every=2
    )
    if damage:
        damage(tmp_path / "data")
    result = cli("search", "mean-teacher", "--data", tmp_path / "data", "--out", tmp_path / "out", setting)
    assert result.returncode == 2
    assert named in result.stderr
    assert "Traceback" not in result.stderr
    assert len(result.stderr.splitlines()) < 8


def test_mean_teacher_without_unlabelled_frames_is_refused(tmp_path):
    write_videos(tmp_path / "data", videos={"train": 2, "val": 1}, frames=2, shape=SHAPE)
    with pytest.raises(pupiltune.InputError, match="needs unlabelled frames"):
        pupiltune.train("mean-teacher", data=tmp_path / "data", out=tmp_path / "out", overrides=TINY)


def test_evaluate_reads_a_copy_as_the_run_read_the_original(videos, tmp_path):
    values = TINY | {"data.crop": {"left": 20}, "data.mapping": {"iris": "pupil"}}
    pupiltune.train("supervised", data=videos, out=tmp_path / "run", overrides=values)
    shutil.copytree(videos, tmp_path / "copy")
    assert pupiltune.evaluate(tmp_path / "run", data=tmp_path / "copy").equals(
        own_test_scores(tmp_path / "run")
    )
    with pytest.raises(pupiltune.InputError, match="own file"):
        pupiltune.evaluate(tmp_path / "run", out=tmp_path / "run/scores.parquet")


def test_an_address_where_nothing_listens_is_refused(videos, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(pupiltune.InputError, match="reaches no Ray cluster"):
            pupiltune.train("supervised", data=videos, out=tmp_path, overrides=TINY, address=address)


@pytest.mark.parametrize(
    "address", ["s3://key:hunter2@eyes/out", "s3://eyes/out?secret_key=hunter2", "gs://eyes"]
)
def test_an_address_that_cannot_be_used_is_refused_without_showing_its_secret(videos, tmp_path, address):
    for where in ({"data": videos, "out": address}, {"data": address, "out": tmp_path}):
        with pytest.raises(pupiltune.InputError, match="s3://BUCKET/FOLDER") as refusal:
            pupiltune.train("supervised", **where, overrides=TINY)
        assert "hunter2" not in str(refusal.value)
