"""Writes a run's progress from a thread, so that its steps do not wait for a disk or a bucket."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

from pupiltune_spaces.files import write_bytes
from pupiltune_trainables.run_folder import Curves, Point, RunFolder, RunRecord


class Saver:
    """One write is under way at a time. If it fails, the next call raises its error."""

    def __init__(self, folder: RunFolder, checkpoint_seconds: float) -> None:
        self._folder, self._checkpoint_seconds = folder, checkpoint_seconds
        self._record_seconds = 1.0 if isinstance(folder.path, Path) else 10.0  # a bucket charges per request
        self._recorded_at = self._checkpointed_at = time.monotonic()
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] = self._thread.submit(lambda: None)
        self._plotted = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()

    @property
    def checkpoint_is_due(self) -> bool:
        return time.monotonic() - self._checkpointed_at >= self._checkpoint_seconds

    def save(
        self, record: RunRecord, points: list[Point], checkpoint: memoryview | None, *, at_once: bool
    ) -> None:
        """With `at_once`, all is stored when this returns."""
        now = time.monotonic()
        record_is_due = now - self._recorded_at >= self._record_seconds and self._pending.done()
        if not (at_once or checkpoint or record_is_due):
            return
        self._pending.result()
        record.seconds += now - self._recorded_at
        self._recorded_at = now
        if checkpoint:
            self._checkpointed_at = time.monotonic()
        curves = Curves(points=points) if len(points) != self._plotted else None
        self._plotted = len(points)
        self._pending = self._thread.submit(self._write, record.model_copy(deep=True), curves, checkpoint)
        if at_once:
            self._pending.result()

    def _write(self, record: RunRecord, curves: Curves | None, checkpoint: memoryview | None) -> None:
        if checkpoint:
            write_bytes(self._folder.checkpoint_file, checkpoint)
        if curves:
            curves.write(self._folder.curves_file)
        record.write(self._folder.record_file)
