"""Videos as unlabelled frames."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import cv2
import numpy as np

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.formats.reading import optional, reading

ENDINGS = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts"}
BLANK_RANGE = 6  # grey levels, over nine tenths of the frame, so that a caption does not count
REPEAT_DIFFERENCE = 1.0  # grey levels, as a mean


def opened(path: str) -> Any:
    """PyAV's container, for the caller to close."""
    av = optional("av", "video", path)
    with reading(path, "videos"), ExitStack() as on_failure:
        # Only local files: a playlist under a video's name must not make FFmpeg open a connection.
        container = av.open(path, options={"protocol_whitelist": "file"})
        on_failure.enter_context(container)
        if not container.streams.video:
            raise ValueError("it has no picture track")
        codec = container.streams.video[0].codec_context
        if codec is None:
            raise ValueError("FFmpeg has no decoder for it")
        limits.check_pixels(codec.height, codec.width, path)
        on_failure.pop_all()
    return container


def upright(frame: Any) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


def sample(path: str, seconds: float, threads: int = 1) -> Iterator[tuple[float, np.ndarray]]:
    """The time and upright RGB pixels of the first frame in each span of `seconds`."""
    with reading(path, "videos"), opened(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
        start, time, last_span = None, 0.0, -1
        for number, frame in enumerate(container.decode(stream)):
            clock = number / float(stream.guessed_rate) if frame.time is None else frame.time
            start = clock if start is None else start
            time = clock - start
            if (span := math.floor(time / seconds + 1e-6)) > last_span:
                last_span = span
                yield time, upright(frame)
        if start is None:
            raise ValueError("it holds no frames")
        if stream.duration and (length := float(stream.duration * stream.time_base)) > time + max(seconds, 2):
            raise ValueError(f"it is cut short, at {time:.0f} of {length:.0f} seconds")


def sharpness(pixels: np.ndarray) -> float:
    """Fine detail relative to contrast, so that dim light does not count as blur."""
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (256, 256), interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(
        grey.astype(np.float32), (0, 0), 1
    )  # sensor noise stays sharp in a blurred frame
    return float(cv2.Laplacian(smooth, cv2.CV_32F).std() / max(smooth.std(), 1))


def faults(thumbnails: np.ndarray, sharp: np.ndarray, least_share: float) -> list[str | None]:
    """Why each sampled frame of one video is dropped, or None."""
    blank = np.array([np.ptp(np.quantile(thumbnail, [0.05, 0.95])) < BLANK_RANGE for thumbnail in thumbnails])
    # Optics and compression set how sharp a video can be, so each is judged against its own better frames.
    least = 0 if blank.all() else least_share * np.quantile(sharp[~blank], 0.75)
    verdicts: list[str | None] = []
    last = None
    for thumbnail, is_blank, value in zip(thumbnails, blank, sharp, strict=True):
        if is_blank or value < least:
            verdicts.append("blank" if is_blank else "blurred")
        elif last is not None and cv2.absdiff(thumbnail, last).mean() < REPEAT_DIFFERENCE:
            verdicts.append("repeated")
        else:
            verdicts.append(None)
            last = thumbnail
    return verdicts
