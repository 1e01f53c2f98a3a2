"""How many runs may go at once, on a cluster that machines can join while the study runs."""

import time

from pupiltune.console import say
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.layout import Layout

_SECONDS_BETWEEN_COUNTS = 10


class Slots:
    def __init__(self, cluster: Cluster, layout: Layout) -> None:
        self._cluster, self._layout = cluster, layout
        self._room, self._next_count = layout.slots, time.monotonic()

    def count(self) -> int:
        """At least the layout's, since it is waiting runs that make an autoscaler add nodes."""
        layout = self._layout
        if self._cluster.is_started and time.monotonic() >= self._next_count:
            from pupiltune.execution.capacity import live_nodes

            had_room, self._room = self._room, layout.runs_on(live_nodes())
            self._next_count = time.monotonic() + _SECONDS_BETWEEN_COUNTS
            if had_room and not self._room:
                say(
                    f"Waiting for machines to join: a run needs {layout.workers} × {layout.worker_resources}."
                )
        return max(layout.slots, self._room)
