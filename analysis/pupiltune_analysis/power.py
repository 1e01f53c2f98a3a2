"""How likely a study is to find a gain, by simulating the test that gives the verdict."""

import numpy as np

from pupiltune_analysis.significance import ALPHA, seed_video_test

# Standard deviations of the difference in Dice between two methods.
FRAME_DEVIATION, VIDEO_DEVIATION, SEED_DEVIATION = 0.06, 0.02, 0.01
_STUDIES = 4000
_MOST_CELLS = 4_000_000


def detection_rate(*, gain: float, videos: int, frames: int, seeds: int) -> float:
    """The share of studies whose verdict is significant. `frames` counts the test frames of all videos."""
    if videos < 1 or videos == seeds == 1:
        return 0.0
    random = np.random.default_rng(0)
    studies = min(_STUDIES, max(_MOST_CELLS // (videos * seeds), 100))
    per_video = max(frames / videos, 1)
    differences = (
        gain
        + random.normal(0, VIDEO_DEVIATION, (studies, 1, videos))
        + random.normal(0, SEED_DEVIATION, (studies, seeds, 1))
        + random.normal(0, FRAME_DEVIATION / per_video**0.5, (studies, seeds, videos))
    )
    return float((seed_video_test([differences], np.full(videos, per_video)).p_value < ALPHA).mean())
