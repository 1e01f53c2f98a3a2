"""Videos as the unlabelled pool."""

import av
import cv2
import numpy as np

from data.samples import column, image_of, opened, picture, plain, refusal, write_video
from pupiltune_trainables.data.formats import video


def scene(name):
    return picture(str(name), 192, 256)


def test_one_frame_every_five_seconds(root):
    write_video(plain(root) / "videos/op.MP4", [scene(second) for second in range(11)])
    dataset = opened(root, size=(192, 256))
    names = [name for name, labeled in column(dataset, "labeled").items() if not labeled]
    assert names == ["op_00000.000s", "op_00005.000s", "op_00010.000s"]
    for name, second in zip(names, (0, 5, 10), strict=True):
        assert np.abs(image_of(dataset, name) - scene(second).astype(int)).mean() < 8


def test_blank_blurred_and_repeated_frames_are_dropped_and_counted(root):
    captioned = cv2.putText(scene(0) * 0, "no signal", (5, 20), cv2.FONT_HERSHEY_PLAIN, 1, (255, 255, 255))
    blurred = cv2.GaussianBlur(scene(9), (0, 0), 12)
    pictures = [scene(0), captioned, scene(1), scene(1), blurred, scene(2) // 3, scene(3)]
    write_video(plain(root) / "op.mkv", pictures)
    dataset = opened(root, video_seconds=1)
    assert dataset.summary()["dropped"] == {"blank": 1, "blurred": 1, "repeated": 1}
    assert [int(name[3:8]) for name in column(dataset, "split") if name.startswith("op")] == [0, 2, 5, 6]
    assert opened(root, video_seconds=1, video_sharpness=0).summary()["dropped"]["blurred"] == 0


def test_videos_of_held_out_cases_are_kept_out(root, tmp_path):
    for case in (1, 4):
        write_video(tmp_path / f"videos/2023/case_{case}.mp4", [scene(case)])
    dataset = opened(plain(root), sources=[{"path": tmp_path / "videos"}])
    splits = column(dataset, "split")
    assert (splits["case_1_00000.000s"], splits["case_4_00000.000s"]) == ("train", "kept-out")
    assert dataset.summary()["held_out_without_pool"] == ["case3"]


def test_a_phone_video_is_turned_upright(root):
    write_video(plain(root) / "op.mov", [scene(0)], rotation=90)
    packed = image_of(opened(root, size=(256, 192)), "op_00000.000s")
    assert np.abs(packed - np.rot90(scene(0)).astype(int)).mean() < 8


def test_a_broken_video_is_named(root):
    video = write_video(plain(root) / "op.mp4", [scene(0)])
    video.write_bytes(video.read_bytes()[:500])
    assert "op.mp4" in refusal(root)


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    with av.open(path := tmp_path / "a.mp4", "w") as container:
        container.metadata["title"] = "Zurich"
        stream = container.add_stream("mpeg4", 10, width=32, height=32)
        frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
        container.mux([*stream.encode(frame), *stream.encode()])
    path.write_bytes(path.read_bytes().replace(b"Zurich", "Zürich".encode("latin-1")))
    with video.opened(str(path)) as container:
        assert len(list(container.decode(video=0))) == 1
