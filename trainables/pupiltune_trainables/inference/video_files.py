"""Reads a video frame by frame, and writes an H.264 MP4 with the same timing."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.data.formats.video import opened, upright

_SLACK = 0.1  # seconds, besides two frames: containers round their length
_TICK = Fraction(1, 360_000)  # divides the frame times of all common rates
_BT601, _LIMITED_RANGE = 6, 1


class VideoFrame(NamedTuple):
    number: int
    start: Fraction
    """In seconds from the first frame."""
    length: Fraction
    decoded: Any

    @property
    def turns(self) -> int:
        return round(self.decoded.rotation / 90)

    def pixels(self) -> np.ndarray:
        """Upright RGB. Converting is left to the caller, who may have many threads."""
        return upright(self.decoded)


class VideoReader:
    def __init__(self, container: Any, path: Path) -> None:
        self._container, self._path, self._stream = container, path, container.streams.video[0]
        self.rate: Fraction = self._stream.guessed_rate or self._stream.average_rate or Fraction(25)
        self.pixel_aspect: Fraction = self._stream.sample_aspect_ratio or Fraction(1)
        self._is_avi = container.format.name == "avi"
        # FFmpeg scales a cut AVI's length down to what is there, but the header still counts its frames.
        counted = self._stream.frames * self._stream.time_base if self._is_avi else 0
        self._seconds = float(counted) or (container.duration or 0) / 1e6
        self.expected_frames: int = self._stream.frames or round(self._seconds * self.rate)
        self.notes: list[str] = []
        self._reached, self._damaged = 0.0, 0

    def frames(self) -> Iterator[VideoFrame]:
        """All that can be decoded. Afterwards `notes` says what could not."""
        number, origin, start, length = -1, None, Fraction(0), Fraction(0)
        for number, decoded in enumerate(self._decoded()):
            stamp = decoded.dts if self._is_avi else decoded.pts  # AVI stores no time of showing
            clock = None if stamp is None else stamp * self._stream.time_base
            origin = clock if origin is None else origin
            # Raw streams have no clock, and that of joined recordings jumps back.
            start = clock - origin if clock is not None and clock - origin > start + _TICK else start + length
            length = decoded.duration * self._stream.time_base if decoded.duration else 1 / self.rate
            yield VideoFrame(number, start, length, decoded)
        with reading(str(self._path), "videos"):
            if number < 0:
                raise ValueError("it holds no frames")
        if self._seconds > self._reached + _SLACK + 2 * length:
            self.notes.append(
                f"{self._path} is cut short: it has {number + 1:,} frames, "
                f"{float(start + length):.1f} of its {self._seconds:.1f} seconds."
            )
        elif self._damaged:
            self.notes.append(f"{self._path} is damaged or cut short: {number + 1:,} frames could be read.")

    def frame_at(self, seconds: float) -> VideoFrame:
        """The frame to which `formats.video.sample` gave this time."""
        if (first := next(self.frames()).decoded.pts) is None:
            wanted = None
        else:
            wanted = first + round(seconds / self._stream.time_base)
            self._container.seek(wanted, stream=self._stream)
            near = next((one for one in self._decoded() if one.pts is None or one.pts >= wanted), None)
            if near is not None and near.pts == wanted:
                return VideoFrame(0, Fraction(seconds), 1 / self.rate, near)
        with read_video(self._path) as again:  # not every container can seek exactly
            if wanted is None:
                return next(islice(again.frames(), round(seconds * self.rate), None))
            return next(frame for frame in again.frames() if frame.decoded.pts == wanted)

    def _decoded(self) -> Iterator[Any]:
        from av.error import FFmpegError

        try:
            for packet in self._container.demux():  # sound too, since the length is the longest track's
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    self._reached = max(self._reached, (stamp + (packet.duration or 0)) * packet.time_base)
                if packet.stream is self._stream and packet.size:
                    self._damaged += packet.is_corrupt
                    try:
                        yield from packet.decode()
                    except FFmpegError:
                        self._damaged += 1
        except FFmpegError:
            self._damaged += 1
        with reading(str(self._path), "videos"):
            yield from self._stream.decode(None)


@contextmanager
def read_video(path: Path) -> Iterator[VideoReader]:
    with opened(str(path.absolute())) as container:
        yield VideoReader(container, path)


def as_yuv(picture: np.ndarray) -> np.ndarray:
    """Players want half-size colour planes, and so even sides: an odd one repeats its last line."""
    height, width = picture.shape[:2]
    if height % 2 or width % 2:
        picture = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)


class VideoWriter:
    def __init__(self, path: Path, source: VideoReader) -> None:
        import av

        self._source, self._stream = source, None
        self._container = av.open(str(path.absolute()), "w", "mp4", options={"movflags": "+faststart"})
        self._lengths: dict[int, int] = {}

    def add(self, yuv: np.ndarray, original: VideoFrame) -> None:
        import av

        frame = av.VideoFrame.from_numpy_buffer(yuv, format="yuv420p")
        stream = self._stream = self._stream or self._open(frame.height, frame.width, original.turns)
        frame.pts, frame.time_base = round(original.start / _TICK), _TICK
        self._lengths[frame.pts] = round(original.length / _TICK)
        self._mux(stream.encode(frame))

    def _open(self, height: int, width: int, turns: int) -> Any:
        options = {"preset": "ultrafast", "crf": "23"}
        stream = self._container.add_stream("libx264", self._source.rate, options)
        codec, aspect = stream.codec_context, self._source.pixel_aspect
        codec.height, codec.width, codec.pix_fmt = height, width, "yuv420p"
        codec.time_base = stream.time_base = _TICK
        codec.colorspace, codec.color_range = _BT601, _LIMITED_RANGE  # what OpenCV converts to
        codec.sample_aspect_ratio = 1 / aspect if turns % 2 else aspect
        codec.thread_type = "FRAME"
        return stream

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._lengths.pop(packet.pts)
            self._container.mux(packet)

    def close(self) -> None:
        with self._container:
            if self._stream:
                self._mux(self._stream.encode(None))
