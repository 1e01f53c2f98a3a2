import shlex
import shutil

import numpy as np
import pytest
from PIL import Image

import pupiltune
from filming import film, played
from pupiltune import InputError
from pupiltune.inputs import load_data_settings, load_study
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.data.synthetic import write_videos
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


def held_out(settings):
    frames = open_dataset(settings).frames.to_pylist()
    return {(frame["group"], frame["split"]) for frame in frames if frame["split"] in ("val", "test")}


@pytest.mark.parametrize("splits", [{"train": 15}, {"train": 15, "test": 1}])
def test_the_printed_command_adds_labels_and_holds_out_the_same_videos(run, tmp_path, capsys, splits):
    write_videos(tmp_path / "data", videos=splits, frames=2, shape=(48, 64), labeled_every=2, seed=5)
    values = {"data.resplit": len(splits) == 1, "data.crop": {"top": 2}, "train.steps": 1}
    values["model.start_from"] = str(run)
    pupiltune.train(run / "config.yaml", data=tmp_path / "data", out=tmp_path / "run", overrides=values)
    before = load_study(tmp_path / "run" / "config.yaml", None, ()).data
    (new := tmp_path / "new").mkdir()
    for number, pixels in enumerate(
        np.random.default_rng(0).integers(256, size=(9, 48, 64, 3), dtype=np.uint8)
    ):
        Image.fromarray(pixels).save(new / f"case{number}_1.png")
    for name, data in [("old", None), ("more", new)]:
        picks = pupiltune.suggest(tmp_path / "run", data=data, frames=9, out=tmp_path / name)
        assert {group.startswith("case") for group in picks["group"].to_pylist()} == {bool(data)}
        _, _, config, _, _, *settings = shlex.split(capsys.readouterr().out.splitlines()[-1])
        after = load_study(config, None, settings).data
        assert after.sources[-1].crop.top == 2 and held_out(after) == held_out(before)
