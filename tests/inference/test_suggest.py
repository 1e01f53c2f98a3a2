import shutil

import numpy as np
import pytest
from PIL import Image

import pupiltune
from filming import film, played
from pupiltune import InputError
from pupiltune.inputs import load_data_settings
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.inference.choosing import choose


def test_picks_are_uncertain_unlike_each_other_and_the_labels_and_spread_out():
    kinds = np.repeat(np.arange(4), 10)
    features = np.eye(4)[kinds] + np.random.default_rng(0).normal(0, 0.01, (40, 4))
    doubts, one_video = np.array([0.9, 0.8, 0.5, 0.01])[kinds], np.zeros(40)
    assert kinds[choose(doubts, features, one_video, np.eye(4)[:1], 2)].tolist() == [1, 2]
    videos = np.minimum(np.arange(40), 2)
    picks = choose(doubts, features, videos, np.eye(4)[:1], 40)
    assert sorted(videos[picks[:3]]) == [0, 1, 2] and sorted(picks) == list(range(40))


def test_suggestions_are_the_pool_s_own_pixels_and_come_back_as_labels(videos, run, tmp_path):
    data, out = shutil.copytree(videos, tmp_path / "data"), tmp_path / "next"
    shutil.copy(data / "train/images/video01_0001.png", data / "train/images/video09_0099.png")
    (data / "train/images/video01_0001.png").unlink()
    noise = (
        np.random.default_rng(0).integers(256, size=(60, 6, 8, 3), dtype=np.uint8).repeat(8, 1).repeat(8, 2)
    )
    _, filmed = played(film(data / "case77.mp4", noise))
    values = {"data.video_seconds": 0.8}
    picks = pupiltune.suggest(run, data=data, frames=14, out=out, overrides=values).to_pylist()
    assert len({pick["group"] for pick in picks[:7]}) == 7
    assert sorted(pick["seconds"] for pick in picks if pick["group"] == "case77") == pytest.approx(
        [0, 0.8, 1.6]
    )
    for pick in picks:
        assert pick["group"] != "video09" and not (data / "train" / "labels" / pick["image"]).exists()
        original = (
            Image.open(pick["source"]) if pick["seconds"] is None else filmed[round(25 * pick["seconds"])]
        )
        assert np.array_equal(Image.open(out / "images" / pick["image"]), original)
    sources = [{"path": str(out), "split": "train", "empty": "background"}]
    both = open_dataset(load_data_settings({"path": str(videos), "sources": sources, "size": 32}))
    assert both.summary()["splits"]["train"]["labeled"] == 12 + 14
    for frames, place, rule in [
        (15, out, "14 unlabelled"),
        (3, out, "other suggestions"),
        (3, data / "x", "lies in"),
    ]:
        with pytest.raises(InputError, match=rule):
            pupiltune.suggest(run, data=data, frames=frames, out=place, overrides=values)
