"""The one executor, for searches and ablations alike."""

import functools
import shlex
import time

from pupiltune.console import say
from pupiltune.execution.assignment import Assignment
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.dispatch import Dispatcher
from pupiltune.execution.layout import Layout
from pupiltune.lease import Lease
from pupiltune.live import Board
from pupiltune.plans.plan import Plan, Request
from pupiltune.stopping import stopping_gently
from pupiltune_trainables.job import Job

_SECONDS_BETWEEN_COUNTS = 10


def execute(plan: Plan, cluster: Cluster, layout: Layout, lease: Lease) -> None:
    plan.save()
    with Board(layout.slots, plan.steps_to_come, plan.seconds_allowed) as board:
        dispatcher = Dispatcher(plan, board, layout, lease)
        if first := dispatcher.take():
            cluster.start(dashboard=True)
            _show_dashboards(plan, cluster, lease)
            with stopping_gently(lease):
                _run(dispatcher, first, cluster, lease)
                lease.check()
                plan.save()
    dispatcher.check_outcome()


def assignment(job: Job, *, cluster: Cluster, layout: Layout, lease: Lease) -> Assignment:
    from pupiltune.execution.supply import Supply

    return Assignment(job, layout, lease.for_workers, Supply.of(job), cluster.is_private)


def _run(dispatcher: Dispatcher, first: Request, cluster: Cluster, lease: Lease) -> None:
    from pupiltune.execution.capacity import live_nodes
    from pupiltune.execution.tuning import run_trials

    layout, workers = dispatcher.layout, first.job.config.train.workers
    has_room = True

    @functools.lru_cache(maxsize=1)
    def slots(period: float) -> int:
        """Machines may join a cluster while the study runs."""
        nonlocal has_room
        had_room, room = has_room, layout.workers_on(live_nodes()) // workers
        if not (has_room := room > 0) and had_room:
            say(f"Waiting for machines to join: a run needs {workers} × {layout.worker_resources}.")
        return max(layout.slots, room)

    dispatcher.slots = lambda: slots(time.monotonic() // _SECONDS_BETWEEN_COUNTS)
    run_trials(dispatcher, first, functools.partial(assignment, cluster=cluster, layout=layout, lease=lease))


def _show_dashboards(plan: Plan, cluster: Cluster, lease: Lease) -> None:
    lease.holder.dashboard = url = cluster.dashboard_url
    token = f" (its token is in {cluster.token_file})" if cluster.token_file else ""
    say(
        f"Ray's dashboard: {url}{token}" if url else "This Ray has no dashboard.",
        f"Curves and overlays: pupiltune dashboard {shlex.quote(str(plan.folder.path))}",
    )
