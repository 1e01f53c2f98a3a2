"""Videos for tests, written and read with PyAV alone."""

from fractions import Fraction

import av
import numpy as np


def film(path, frames, *, times=None, rotation=0, codec="libx264", pixels="yuv420p", options=None):
    """`times` are in ms."""
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, 25, height=frames[0].shape[0], width=frames[0].shape[1])
        stream.codec_context.pix_fmt, tick = pixels, Fraction(1, 1000 if times else 25)
        stream.codec_context.time_base = tick
        if rotation:
            stream.set_display_rotation(rotation)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame.pts, frame.time_base = times[number] if times else number, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def played(path):
    """The times and the pixels, as they are stored."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
        return [frame.time for frame in frames], [frame.to_ndarray(format="rgb24") for frame in frames]
