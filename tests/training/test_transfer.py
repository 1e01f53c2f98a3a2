"""Runs that start from an earlier run's weights."""

import pickle
import shutil

import pytest
import torch
from safetensors.torch import load_file

import pupiltune
from pupiltune_spaces.files import cache_folder
from pupiltune_trainables.data.synthetic import write_videos
from pupiltune_trainables.job import run_id
from pupiltune_trainables.loop import build_method
from tiny import SHAPE, TINY, hardware_for, same_weights, tiny_job, trained

HEAD = "network.segmentation_head.0."


@pytest.fixture(scope="module")
def earlier(videos, tmp_path_factory):
    trained(job := tiny_job(videos, tmp_path_factory.mktemp("earlier")))
    return job.folder.path


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    write_videos(
        folder, videos={"train": 2, "val": 1, "test": 1}, frames=4, shape=SHAPE, labeled_every=2, seed=9
    )
    return folder


def first_weights(job):
    return build_method(job, hardware_for(job)).model.state_dict()


def test_classes_are_matched_by_name_and_a_new_one_starts_fresh(earlier, clinic, tmp_path):
    values = {"data.classes": {0: "rest", 1: "instrument", 2: "wound", 3: "iris", 4: "iris"}}
    job = tiny_job(clinic, tmp_path, values | {"model.start_from": str(earlier)})
    assert job.dataset.classes[1:] == ["instrument", "wound", "iris"]
    expected, fresh = (
        load_file(earlier / "weights.safetensors"),
        first_weights(tiny_job(clinic, tmp_path, values)),
    )
    for name in (f"{HEAD}weight", f"{HEAD}bias"):
        expected[name] = torch.stack(
            [expected[name][0], expected[name][4], fresh[name][2], expected[name][1]]
        )
    assert same_weights(first_weights(job), expected)


def test_the_id_follows_the_weights_and_not_their_place(earlier, clinic, videos, tmp_path):
    def id_from(folder):
        job = tiny_job(clinic, tmp_path, {"model.start_from": str(folder)})
        return run_id(job.config, job.dataset)

    moved = shutil.copytree(earlier, tmp_path / "moved")
    assert id_from(moved) == id_from(earlier)
    trained(other := tiny_job(videos, tmp_path / "other", {"train.seed": 1}))
    shutil.copy(other.folder.weights_file, moved)
    assert id_from(moved) != id_from(earlier)


def test_a_worker_needs_only_the_cached_files(earlier, clinic, tmp_path):
    copy = shutil.copytree(earlier, tmp_path / "copy")
    sent = pickle.dumps(tiny_job(clinic, tmp_path, {"model.start_from": str(copy), "model.pretrained": True}))
    shutil.rmtree(copy)
    (file,) = (job := pickle.loads(sent)).cached_files()
    assert file.is_relative_to(cache_folder())
    assert same_weights(first_weights(job), load_file(earlier / "weights.safetensors"))


def test_an_adapted_model_outlives_the_run_it_came_from(earlier, clinic, tmp_path):
    copy = shutil.copytree(earlier, tmp_path / "copy")
    values = {"model.start_from": str(copy)}
    result = pupiltune.train(earlier / "config.yaml", data=clinic, out=tmp_path / "run", overrides=values)
    shutil.rmtree(copy)
    assert pupiltune.evaluate(tmp_path / "run")["tp"].to_pylist() == [
        row["tp"] for row in result.scores.to_pylist() if row["split"] == "test"
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model.start_from": "nowhere"}, "has no weights.safetensors"),
        ({"model.options.decoder_channels": [8, 8, 16]}, "another network.*decoder.blocks.2"),
    ],
)
def test_weights_that_do_not_fit_are_refused(earlier, clinic, tmp_path, values, message):
    values = TINY | {"model.start_from": str(earlier)} | values
    with pytest.raises(pupiltune.InputError, match=message):
        pupiltune.train("supervised", data=clinic, out=tmp_path, overrides=values)


def test_a_run_that_learnt_the_held_out_frames_is_refused(earlier, videos, tmp_path):
    values = TINY | {"model.start_from": str(earlier), "data.folds": 2}
    with pytest.raises(pupiltune.InputError, match=r"has seen \d+ of this one's"):
        pupiltune.train("supervised", data=videos, out=tmp_path, overrides=values)
