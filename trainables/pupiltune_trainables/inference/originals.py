"""From packed frames back to the user's own pixels."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.formats.images import encoded
from pupiltune_trainables.data.items import ending
from pupiltune_trainables.data.pack import plan
from pupiltune_trainables.data.scan import scan
from pupiltune_trainables.inference.video_files import read_video


class Original(NamedTuple):
    path: Path
    seconds: float | None
    """Into the video, if it is one."""

    @property
    def ending(self) -> str:
        return ending(self.path.name) if self.seconds is None else ".png"

    def content(self) -> bytes:
        if self.seconds is None:
            return self.path.read_bytes()
        with read_video(self.path) as video:
            return encoded(video.frame_at(self.seconds).pixels(), ".png")


def originals(dataset: Dataset, settings: DataSettings, rows: np.ndarray) -> Iterator[Original]:
    shards = plan([scan(source, settings, Findings()) for source in settings.all_sources], settings)
    for number, slot in dataset.layout[["shard", "slot"]][rows].tolist():
        shard = shards[number]
        yield Original(Path(shard.item(slot).path), shard.records()["time"][slot].as_py())
