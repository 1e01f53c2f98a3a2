"""What a run's dashboards plot."""

import time
from collections.abc import Mapping
from typing import SupportsFloat

from pupiltune_trainables.run_folder import Point

_MOST_POINTS = 200


class Plotter:
    """Adds to `points` a few hundred times in a run, however long it is."""

    def __init__(self, points: list[Point], step: int, steps: int) -> None:
        self.points, self._every = points, -(-steps // _MOST_POINTS)
        self._begin(step)

    def _begin(self, step: int) -> None:
        self._since, self._began = step, time.monotonic()
        self._loss_sum: SupportsFloat = 0.0

    def add_step(self, step: int, loss: SupportsFloat, readings: Mapping[str, SupportsFloat]) -> None:
        self._loss_sum = self._loss_sum + loss  # type: ignore[operator]
        if step % self._every == 0:
            steps = step - self._since
            values = {name: float(value) for name, value in readings.items()}
            values["loss/total"] = float(self._loss_sum) / steps
            values["speed/steps per second"] = steps / (time.monotonic() - self._began)
            self.points.append(Point(step=step, time=time.time(), values=values))
            self._begin(step)

    def add_validation(self, step: int, values: dict[str, float], *, seconds: float) -> None:
        self.points.append(Point(step=step, time=time.time(), values=values))
        self._began += seconds
