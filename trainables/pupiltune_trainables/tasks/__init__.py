"""Tasks: the form of labels, the losses and the scores."""

from collections.abc import Sequence

from pupiltune_spaces.config import Config
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.job import Job
from pupiltune_trainables.tasks.base import Task
from pupiltune_trainables.tasks.classification import Classification
from pupiltune_trainables.tasks.detection import Detection
from pupiltune_trainables.tasks.segmentation import Segmentation

_TASKS: dict[TaskName, type[Task]] = {
    "segmentation": Segmentation,
    "detection": Detection,
    "classification": Classification,
}


def task_of(config: Config, classes: Sequence[str], job: Job | None = None) -> Task:
    return _TASKS[config.data.task](config, classes, job)
