import csv
import sys

import av
import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import pupiltune
from filming import film, played
from pupiltune import InputError
from pupiltune_trainables.inference import video_files
from pupiltune_trainables.inference.masks import Mask
from pupiltune_trainables.inference.predicting import in_order
from pupiltune_trainables.inference.quantising import rounded
from pupiltune_trainables.inference.subpixel import with_subpixel_blocks


@pytest.fixture(scope="module")
def frames(videos):
    return [np.array(Image.open(path)) for path in sorted(videos.glob("*/images/*.png"))]


def masks_in(folder):
    return [np.array(Image.open(path)) for path in sorted(folder.iterdir())]


def test_uneven_timing_and_rotation_are_kept(run, frames, tmp_path):
    times = [0, 33, 70, 400, 410, 1000]
    video = film(tmp_path / "in.mp4", [np.rot90(one, -1) for one in frames[:6]], times=times, rotation=90)
    pupiltune.predict(run, video, out=tmp_path / "out.mp4", masks=True, side_by_side=True)
    seconds, shown = played(tmp_path / "out.mp4")
    assert seconds == pytest.approx(np.array(times) / 1000)
    upright = cv2.VideoCapture(str(video)).read()[1][..., ::-1]
    assert shown[0].shape == (48, 128, 3)
    assert abs(shown[0][:, :64].astype(int) - upright).mean() < 5
    originals = [np.rot90(one) for one in played(video)[1]]
    assert np.array_equal(masks_in(tmp_path / "out-masks"), pupiltune.predict(run, originals))
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert {(int(row["frame"]), round(1000 * float(row["seconds"]))) for row in rows} == set(enumerate(times))
    content = (tmp_path / "out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("a.mkv", "ffv1", "gray16le"), ("a.avi", "mjpeg", "yuvj444p"), ("a.mov", "png", "rgba")],
)
def test_odd_sizes_and_any_pixels_give_a_file_that_players_open(run, frames, tmp_path, name, codec, pixels):
    video = film(tmp_path / name, [one[:45, :63] for one in frames[:5]], codec=codec, pixels=pixels)
    result = pupiltune.predict(run, video, out=tmp_path / "out", masks=True)
    assert (result.frames, result.notes) == (5, [])
    assert np.shape(masks_in(tmp_path / "out" / "video-masks" / "a")) == (5, 45, 63)
    with av.open(str(tmp_path / "out" / "overlays" / "a.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.height, codec.width) == ("h264", "yuv420p", 46, 64)
        assert container.duration == 200_000


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_cut_video_gives_the_frames_that_it_has_and_says_so(run, frames, tmp_path, name):
    video = film(tmp_path / name, frames, options={"movflags": "+faststart"} if name == "a.mp4" else None)
    assert not pupiltune.predict(run, video, out=tmp_path / "out.mp4").notes
    assert np.diff(played(tmp_path / "out.mp4")[0]) == pytest.approx([0.04] * 39)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 7 // 10])
    result, other_reader = (
        pupiltune.predict(run, video, out=tmp_path / "out.mp4"),
        cv2.VideoCapture(str(video)),
    )
    assert 0 < sum(other_reader.read()[0] for _ in frames) <= result.frames < len(frames)
    assert len(played(tmp_path / "out.mp4")[0]) == result.frames
    assert f"cut short: it has {result.frames} frames" in result.notes[0]


def test_what_cannot_be_read_or_is_interrupted_leaves_no_file(run, frames, tmp_path, monkeypatch):
    video, out = film(tmp_path / "a.mp4", frames), tmp_path / "out"
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"cut\.mp4"):
        pupiltune.predict(run, tmp_path / "cut.mp4", out=out)
    add = video_files.VideoWriter.add

    def add_until_stopped(writer, yuv, frame):
        if frame.number == 20:
            raise KeyboardInterrupt
        add(writer, yuv, frame)

    monkeypatch.setattr(video_files.VideoWriter, "add", add_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        pupiltune.predict(run, video, out=out)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r"pupiltune\[video\]"):
        pupiltune.predict(run, video, out=out)
    assert not [path for path in out.rglob("*") if path.is_file()]


def test_only_a_few_frames_are_held_at_once():
    taken = []
    for done, square in enumerate(in_order(np.square, (taken.append(at) or at for at in range(200)), 2)):
        assert square == done**2 and len(taken) - done <= 5
    assert done == 199


def test_integers_agree_with_torch_or_give_way_to_it(run, frames, tmp_path, monkeypatch):
    video = film(tmp_path / "a.mp4", frames * 3)
    one_thread = {"train.threads": 1}
    exact = np.array(pupiltune.predict(run, played(video)[1], overrides=one_thread))
    monkeypatch.setattr(Mask, "LEAST_AGREEMENT", 0.9)
    [note] = pupiltune.predict(run, video, out=tmp_path / "quick.mp4", masks=True).notes
    assert note.endswith("of 1 checked frame.")
    assert 0.99 < np.mean(masks_in(tmp_path / "quick-masks") == exact) < 1
    assert "openvino" in sys.modules and "openvino_telemetry" not in sys.modules
    monkeypatch.setattr(Mask, "LEAST_AGREEMENT", 1.1)
    [note] = pupiltune.predict(run, video, out=tmp_path / "slow.mp4", masks=True, overrides=one_thread).notes
    assert "of 8 checked frames. Torch did 112 more frames" in note
    assert np.mean(masks_in(tmp_path / "slow-masks") == exact) > 0.9999


@pytest.mark.parametrize("shape", [(32, 48), (36, 41)])
def test_subpixel_blocks_give_the_same_logits(run, shape):
    network = pupiltune.load(run, overrides={"train.threads": 1}).network
    images = 255 * torch.rand(1, 3, *shape, generator=torch.manual_seed(0))
    rewritten = with_subpixel_blocks(network, images)
    assert any(weights.shape[2:] == (2, 2) for weights in rewritten.parameters()) == (shape == (32, 48))
    assert torch.allclose(rewritten(images), network(images), atol=1e-3)


def test_rounding_errors_cancel_in_each_output():
    weights = np.random.default_rng(0).normal(size=(8, 64, 3, 3)).astype(np.float32)
    step = abs(weights).max((1, 2, 3), keepdims=True) / 64
    errors = (rounded(weights) - weights) / step
    assert np.allclose(rounded(weights) / step, np.rint(rounded(weights) / step), atol=1e-4)
    assert abs(errors).max() < 1 and abs(errors.sum((1, 2, 3))).max() < 1.5
