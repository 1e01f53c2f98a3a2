"""What the executor asks of a study."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

from pupiltune.datasets import Datasets
from pupiltune.study_folder import Entry, StudyFolder, StudyRecord
from pupiltune_spaces.config import Config
from pupiltune_trainables.job import HeldOut, Job, run_id
from pupiltune_trainables.run_folder import RunRecord, Validation

_SECONDS_BETWEEN_SAVES = 10


@dataclass(frozen=True, eq=False)
class Request:
    entry: Entry
    job: Job


def job_in(
    folder: StudyFolder, config: Config, datasets: Datasets, tests: Mapping[str, HeldOut] | None = None
) -> Job:
    dataset = datasets(config.data)
    return Job(config, dataset, folder.run(run_id(config, dataset)), tests or {}, folder.runs)


def auxiliary_requests(request: Request) -> list[Request]:
    """The runs that must have ended before this one starts."""
    known = request.entry.model_dump(include={"seed", "fold"})
    return [
        Request(
            Entry(
                run=job.folder.path.name,
                stage="auxiliary",
                method=job.config.method.name,
                values={},
                role=role,
                **known,
            ),
            job,
        )
        for role, job in request.job.earlier().items()
    ]


class Plan(ABC):
    def __init__(self, folder: StudyFolder, record: StudyRecord) -> None:
        self.folder, self.record = folder, record
        self._began = time.monotonic() - record.seconds

    @abstractmethod
    def next_request(self, idle: bool) -> Request | None:
        """None when there is nothing to start until a run ends, or, if `idle`, nothing at all."""

    @abstractmethod
    def steps_to_come(self) -> float:
        """At most how many training steps have not been asked for yet."""

    def should_stop(self, request: Request, validation: Validation) -> bool:
        return False

    def on_end(self, request: Request, record: RunRecord) -> None:  # noqa: B027
        """The request's run is complete, pruned or failed."""

    def seconds_allowed(self) -> float:
        return float("inf")

    def seconds_spent(self) -> float:
        return time.monotonic() - self._began

    def save_now_and_then(self) -> None:
        """So that a kill loses little of the time spent."""
        if self.seconds_spent() - self.record.seconds > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        self.record.seconds = self.seconds_spent()
        self.record.write(self.folder.record_file)
