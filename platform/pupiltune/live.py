"""The live table of runs, with progress and time left. Into a file or pipe it prints a line per run."""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from rich import box
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from pupiltune.console import console, describe, duration, say
from pupiltune_trainables.run_folder import RunFolder, RunRecord

_ENDED_ROWS = 8


@dataclass
class _Line:
    title: str
    settings: str
    record: RunRecord
    first_step: int
    began: float = field(default_factory=time.monotonic)

    @property
    def steps(self) -> int:
        return max(0, self.record.step - self.first_step)


class Board:
    """Progress is read from the runs' own records, wherever they train."""

    def __init__(
        self,
        slots: int = 1,
        steps_to_come: Callable[[], float] = lambda: 0,
        seconds_allowed: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._slots, self._steps_to_come, self._seconds_allowed = slots, steps_to_come, seconds_allowed
        self._running: dict[RunFolder, _Line] = {}
        self._ended: deque[_Line] = deque(maxlen=_ENDED_ROWS)
        self._count, self._steps, self._seconds = 0, 0, 0.0
        self._began = time.monotonic()
        self._live = Live(console=console, get_renderable=self._table, refresh_per_second=1, transient=True)

    def __enter__(self) -> Self:
        if console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def start(self, title: str, values: Mapping[str, Any], folder: RunFolder, record: RunRecord) -> None:
        self._running[folder] = _Line(title, describe(values), record, record.step)

    def drop(self, folder: RunFolder) -> None:
        del self._running[folder]

    def end(self, folder: RunFolder, record: RunRecord) -> None:
        line = self._running.pop(folder)
        line.record = record
        self._ended.append(line)
        self._count, self._steps, self._seconds = (
            self._count + 1,
            self._steps + line.steps,
            self._seconds + time.monotonic() - line.began,
        )
        if not console.is_terminal or record.error:
            outcome = record.error or f"validation {record.headline.title} {_score(record)}"
            say(f"{line.title}: {record.status} at step {record.step}, {outcome}. {self._progress()}")

    def _progress(self) -> str:
        running = list(self._running.values())
        under_way = [line for line in running if line.steps]
        steps = self._steps + sum(line.steps for line in under_way)
        seconds = self._seconds + sum(time.monotonic() - line.began for line in under_way)
        text = f"{self._count} done in {duration(time.monotonic() - self._began)}"
        if not steps:
            return text
        to_come = self._steps_to_come() + sum(line.record.steps - line.record.step for line in running)
        left = min(seconds / steps * to_come / self._slots, max(0, self._seconds_allowed()))
        return f"{text}, up to about {duration(left)} left"

    def _table(self) -> Table:
        running = list(self._running.items())
        for folder, line in running:
            with contextlib.suppress(OSError):  # the runs themselves will tell of it
                line.record = folder.record()
        table = Table(
            *(Column(name, no_wrap=True) for name in ("Run", "State", "", "Step", "Validation")),
            Column("Settings", no_wrap=True, ratio=1),
            box=box.SIMPLE_HEAD,
            expand=True,
            caption=self._progress(),
            caption_justify="left",
        )
        for line in [*list(self._ended), *(line for _, line in running)]:
            record = line.record
            state = {"interrupted": "running" if record.step else "starting"}.get(
                record.status, record.status
            )
            bar = ProgressBar(record.steps, record.step, width=10)
            table.add_row(
                line.title, state, bar, f"{record.step}/{record.steps}", _score(record), line.settings
            )
        return table


def _score(record: RunRecord) -> str:
    return "" if record.score is None else f"{record.score:.4f}"
