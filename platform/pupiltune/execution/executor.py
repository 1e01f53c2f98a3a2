"""The one executor, for searches and ablations alike."""

import functools
import shlex

from pupiltune.console import say
from pupiltune.execution.assignment import Assignment
from pupiltune.execution.cluster import Cluster
from pupiltune.execution.dispatch import Dispatcher
from pupiltune.execution.layout import Layout
from pupiltune.execution.slots import Slots
from pupiltune.lease import Lease
from pupiltune.live import Board
from pupiltune.plans.plan import Plan
from pupiltune.stopping import stopping_gently
from pupiltune_trainables.job import Job


def execute(plan: Plan, cluster: Cluster, layout: Layout, lease: Lease) -> None:
    plan.save()
    with Board(layout.slots, plan.steps_to_come, plan.seconds_allowed) as board:
        dispatcher = Dispatcher(plan, board, Slots(cluster, layout), lease)
        if first := dispatcher.take():
            cluster.start(dashboard=True)
            _show_dashboards(plan, cluster, lease)
            with stopping_gently(lease):
                from pupiltune.execution.tuning import run_trials

                assign = functools.partial(assignment, cluster=cluster, layout=layout, lease=lease)
                run_trials(dispatcher, first, layout, assign)
                lease.check()
                plan.save()
    dispatcher.check_outcome()


def assignment(job: Job, *, cluster: Cluster, layout: Layout, lease: Lease) -> Assignment:
    from pupiltune.execution.supply import Supply

    return Assignment(job, layout, lease.for_workers, Supply.of(job), cluster.is_private)


def _show_dashboards(plan: Plan, cluster: Cluster, lease: Lease) -> None:
    lease.holder.dashboard = url = cluster.dashboard_url
    token = f" (its token is in {cluster.token_file})" if cluster.token_file else ""
    say(
        f"Ray's dashboard: {url}{token}" if url else "This Ray has no dashboard.",
        f"Curves and overlays: pupiltune dashboard {shlex.quote(str(plan.folder.path))}",
    )
