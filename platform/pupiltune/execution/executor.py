"""The one executor, for searches and ablations alike."""

from pupiltune.execution.cluster import Cluster
from pupiltune.execution.dispatch import Dispatcher
from pupiltune.execution.layout import Layout
from pupiltune.live import Board
from pupiltune.plans.plan import Plan


def execute(plan: Plan, cluster: Cluster, layout: Layout) -> None:
    plan.save()
    with Board(layout.slots, plan.steps_to_come, plan.seconds_allowed) as board:
        dispatcher = Dispatcher(plan, board, layout.slots)
        if first := dispatcher.take():
            cluster.start(dashboard=first.job.config.train.workers > 1)
            from pupiltune.execution.tuning import run_trials

            run_trials(dispatcher, first, layout, cluster.is_private, plan.folder.path)
    dispatcher.check_outcome()
