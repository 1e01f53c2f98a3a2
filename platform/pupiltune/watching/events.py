"""Turns runs' curves and previews into TensorBoard's event files."""

import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from pupiltune.watching.view import RunView
from pupiltune_analysis.report.figures.overlays import pictures
from pupiltune_analysis.results import Sample
from pupiltune_trainables.run_folder import RunRecord


class EventFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written: dict[str, dict[str, int]] = {}
        """By run and tag, the last step. A resumed run repeats the steps since its checkpoint."""
        self._seen: dict[str, tuple[int, str]] = {}

    def update(self, run: RunView) -> None:
        record = run.record
        if self._seen.get(record.id) == (record.step, record.status):
            return
        written = self._written.setdefault(record.id, {})
        name = re.sub(r"[^\w.=-]+", " ", f"{run.entry.title:.60} {record.id[:6]}")
        (folder := self._folder / name).mkdir(exist_ok=True)
        with (folder / "events.out.tfevents").open("ab") as file:
            for event in _events(run, written):
                if any(written.get(value.tag, -1) < event.step for value in event.summary.value):
                    RecordWriter(file).write(event.SerializeToString())
                    written |= {value.tag: event.step for value in event.summary.value}
        self._seen[record.id] = record.step, record.status


def _events(run: RunView, written: Mapping[str, int]) -> Iterator[Event]:
    times = {point.step: point.time for point in run.curves}

    def event(step: int, values: list[Summary.Value]) -> Event:
        return Event(step=step, wall_time=times.get(step, time.time()), summary=Summary(value=values))

    def scalars(values: Mapping[str, float]) -> list[Summary.Value]:
        return [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]

    yield from (event(point.step, scalars(point.values)) for point in run.curves)
    for at in run.record.history:
        yield event(
            at.step,
            scalars({f"validation/{run.record.headline.key}": at.score, "validation/training loss": at.loss}),
        )
    if run.record.history and written.get(_tag("best"), -1) < (step := run.record.history[-1].step):
        yield event(step, [_picture(sample, run.record) for sample in run.folder.preview()])


def _tag(rank: str) -> str:
    return f"label and prediction/{rank} frame"


def _picture(sample: Sample, record: RunRecord) -> Summary.Value:
    pair = np.hstack(pictures(sample, record.classes, record.task))
    encoded = cv2.imencode(".jpg", pair[..., ::-1])[1].tobytes()
    image = Summary.Image(height=pair.shape[0], width=pair.shape[1], encoded_image_string=encoded)
    return Summary.Value(tag=_tag(sample.rank), image=image)
