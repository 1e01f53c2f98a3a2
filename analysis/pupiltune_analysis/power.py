"""How likely a study is to find a gain, by simulating the test that gives the verdict."""

from typing import NamedTuple

import numpy as np

from pupiltune_analysis.significance import ALPHA, seed_video_test
from pupiltune_spaces.tasks import TaskName


class Outlook(NamedTuple):
    """A published gain, and assumed standard deviations of the difference between two methods."""

    gain: float
    per_frame: float
    per_group: float
    per_seed: float


# On many images, mAP and AUC vary as means over them do.
OUTLOOKS: dict[TaskName, Outlook] = {
    "segmentation": Outlook(0.04, 0.06, 0.02, 0.01),
    "detection": Outlook(0.04, 0.2, 0.05, 0.01),
    "classification": Outlook(0.06, 0.3, 0.2, 0.02),
}
_STUDIES = 4000
_MOST_CELLS = 4_000_000


def detection_rate(
    *, gain: float, videos: int, frames: int, seeds: int, task: TaskName = "segmentation"
) -> float:
    """The share of studies whose verdict is significant. `frames` counts the test frames of all videos."""
    if videos < 1 or videos == seeds == 1:
        return 0.0
    random, outlook = np.random.default_rng(0), OUTLOOKS[task]
    studies = min(_STUDIES, max(_MOST_CELLS // (videos * seeds), 100))
    per_video = max(frames / videos, 1)
    differences = (
        gain
        + random.normal(0, outlook.per_group, (studies, 1, videos))
        + random.normal(0, outlook.per_seed, (studies, seeds, 1))
        + random.normal(0, outlook.per_frame / per_video**0.5, (studies, seeds, videos))
    )
    return float((seed_video_test([differences], np.full(videos, per_video)).p_value < ALPHA).mean())
