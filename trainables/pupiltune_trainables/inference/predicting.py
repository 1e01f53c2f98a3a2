"""From files to files. One thread decodes and encodes in order, while the others predict and draw."""

import json
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
import torch

from pupiltune_analysis.csv_text import write_rows
from pupiltune_trainables.data.findings import Findings, Problem
from pupiltune_trainables.data.formats.images import encoded
from pupiltune_trainables.inference import integers
from pupiltune_trainables.inference.coco import CocoFile
from pupiltune_trainables.inference.converting import lacks
from pupiltune_trainables.inference.masks import Mask
from pupiltune_trainables.inference.model import Model
from pupiltune_trainables.inference.names import Names
from pupiltune_trainables.inference.outputs import Outputs
from pupiltune_trainables.inference.sources import Source
from pupiltune_trainables.inference.video_files import VideoFrame, VideoWriter, as_yuv, read_video

Given = TypeVar("Given")
Made = TypeVar("Made")
Report = Callable[[str, int, int], None]
"""Is told what is under way, and how many of how many frames are done."""
_WORTH_INTEGERS = 100  # frames


def in_order(
    work: Callable[[Given], Made], items: Iterable[Given], threads: int
) -> Generator[Made, None, None]:
    """Only a few items are under way at once, so memory does not grow with their number."""
    before, before_in_cv2 = torch.get_num_threads(), cv2.getNumThreads()
    cv2.setNumThreads(1)  # every core has a frame of its own
    pool = ThreadPoolExecutor(
        threads, initializer=torch.set_num_threads, initargs=(max(1, before // threads),)
    )
    waiting: deque[Future[Made]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(before)
        cv2.setNumThreads(before_in_cv2)


@dataclass(frozen=True)
class Predicting:
    model: Model
    outputs: Outputs
    names: Names
    findings: Findings
    report: Report
    side_by_side: bool = False
    exact: bool = False

    def images(self, sources: Sequence[Source]) -> int:
        """Returns how many could be read. The others become problems in `findings`."""
        coco, done = CocoFile(self.model), 0

        def work(source: Source) -> Any:
            try:
                fitted = self.model.read(str(source.path))
            except Problem as problem:
                return problem
            prediction = self.model.predict(fitted)
            if mask := self.names.mask(source):
                self.outputs.write(mask, encoded(prediction.array, ".png"))
            picture, overlay = (
                self._shown(fitted.frame, prediction.drawn(fitted.frame)),
                self.names.overlay(source),
            )
            self.outputs.write(overlay, encoded(picture, overlay[-4:]))
            return (
                prediction.rows(),
                fitted.placement.shape,
                prediction.annotations() if self.names.coco else [],
            )

        results = in_order(work, sources, min(len(sources), self.model.hardware.threads))
        with self._table(self.names.table(sources[0]), ["image"]) as table, closing(results):
            for number, (source, result) in enumerate(zip(sources, results, strict=True), 1):
                if isinstance(result, Problem):
                    self.findings.problem(result.rule, result.detail)
                else:
                    rows, shape, annotations = result
                    write_rows(table, ([source.file, *row] for row in rows))
                    coco.add(source.file, shape, annotations)
                    done += 1
                self.report("Images", number, len(sources))
        for name, content in [(self.names.coco, coco.content), (self.names.coco_results, coco.results)]:
            if name:
                self.outputs.write(name, json.dumps(content()).encode())
        return done

    def video(self, source: Source) -> int:
        """Returns the number of frames."""
        with read_video(source.path) as video:
            self.report(source.file, 0, video.expected_frames)
            quick = self._integers() if video.expected_frames >= _WORTH_INTEGERS else None

            def work(frame: VideoFrame) -> tuple[VideoFrame, np.ndarray, list[list[Any]]]:
                fitted = self.model.fit(frame.pixels(), str(source.path))
                prediction = quick.predict(fitted, frame.number) if quick else self.model.predict(fitted)
                if mask := self.names.mask(source, frame.number):
                    self.outputs.write(mask, encoded(prediction.array, ".png"))
                return (
                    frame,
                    as_yuv(self._shown(fitted.frame, prediction.drawn(fitted.frame))),
                    prediction.rows(),
                )

            with (
                self._table(self.names.table(source), ["frame", "seconds"]) as table,
                self.outputs.writing(self.names.overlay(source)) as scratch,
                closing(VideoWriter(scratch, video)) as writer,
                closing(in_order(work, video.frames(), self.model.hardware.threads)) as results,
            ):
                for frame, yuv, rows in results:
                    writer.add(yuv, frame)
                    write_rows(table, ([frame.number, round(float(frame.start), 6), *row] for row in rows))
                    self.report(source.file, frame.number + 1, video.expected_frames)
        for note in [*video.notes, *([f"{source.file}: {quick.verdict()}"] if quick else [])]:
            self.findings.note(note)
        return frame.number + 1

    def _integers(self) -> integers.CheckedIntegers | None:
        if self.exact or self.model.kind is not Mask or self.model.hardware.is_gpu:
            return None
        if lacks(*integers.NEEDS):
            self.findings.note("Videos can go faster after: pip install 'pupiltune[live]'")
            return None
        try:
            return integers.CheckedIntegers(self.model)
        except Exception as error:  # each converter has errors of its own, and torch can always do the work
            self.findings.note(f"Torch did the work, since no 8-bit network could be made: {error!r:.200}")
            return None

    def _shown(self, frame: np.ndarray, overlay: np.ndarray) -> np.ndarray:
        return np.hstack([frame, overlay]) if self.side_by_side else overlay

    @contextmanager
    def _table(self, name: str, keys: list[str]) -> Iterator[Any]:
        with self.outputs.writing(name) as scratch, scratch.open("w", newline="", encoding="utf-8") as table:
            write_rows(table, [[*keys, *self.model.kind.COLUMNS]])
            yield table
