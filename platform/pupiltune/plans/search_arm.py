"""One method's part of a search: its trials, its finalists and its choice."""

from dataclasses import dataclass, field
from typing import Any

from pupiltune.plans.plan import Request
from pupiltune.plans.sampler import Sampler
from pupiltune_spaces.config import Config
from pupiltune_trainables.run_folder import RunRecord

_MOST_REPEATS = 20


@dataclass(frozen=True)
class Finalist:
    """A trial's settings, run again on fresh seeds."""

    trial: Request
    reruns: list[Request]

    @property
    def method(self) -> str:
        return self.trial.job.config.method.name

    def completed(self) -> list[tuple[float, Request]]:
        """The validation score of each rerun that ran to its end."""
        records = ((rerun.job.folder.record(), rerun) for rerun in self.reruns)
        return [(record.score or 0.0, rerun) for record, rerun in records if record.status == "complete"]

    def merit(self) -> float:
        """Mean validation score. A rerun that failed counts as 0: settings that diverge are poor ones."""
        return sum(score for score, _ in self.completed()) / len(self.reruns)


@dataclass
class Arm:
    method: str
    """Its name, or all their names if the method is itself searched."""
    base: Config
    sampler: Sampler
    given: list[dict[str, Any]]
    """The values of the first trials: those of an earlier sitting, then the study's starting points."""
    replayed: int
    top: int
    asked: int = 0
    runs: set[str] = field(default_factory=set)
    repeats: int = 0
    """How many trials in a row have drawn the settings of an earlier one."""
    complete: set[str] = field(default_factory=set)
    seconds: float = 0.0
    """Of the complete runs, with their auxiliary ones taken to last as long."""
    leaders: list[tuple[float, Request]] = field(default_factory=list)
    finalists: list[Finalist] = field(default_factory=list)

    @property
    def is_exhausted(self) -> bool:
        """A space of a few choices soon gives nothing but repeats."""
        return not self.sampler.space or self.repeats >= _MOST_REPEATS

    def ask(self) -> tuple[int, dict[str, Any]]:
        return self.sampler.ask(self.given[self.asked] if self.asked < len(self.given) else {})

    def add_run(self, run: str) -> None:
        self.asked += 1
        self.repeats = self.repeats + 1 if run in self.runs else 0
        self.runs.add(run)

    def tell(self, request: Request, record: RunRecord) -> None:
        """Only the leading trials keep their models."""
        assert request.entry.number is not None
        self.sampler.tell(request.entry.number, record)
        if record.status == "complete" and record.id not in self.complete:
            self.complete.add(record.id)
            self.seconds += record.seconds * request.job.config.runs_needed
            self.leaders.append((record.score or 0, request))
            self.leaders.sort(key=lambda pair: (-pair[0], pair[1].entry.number))
            if len(self.leaders) > self.top:
                self.leaders.pop()[1].job.folder.weights_file.unlink(missing_ok=True)

    def seconds_per_run(self) -> float:
        return self.seconds / max(1, len(self.complete))

    def best_trials(self) -> list[Request]:
        return [request for _, request in self.leaders]

    def choice(self) -> Finalist | None:
        return max(
            (finalist for finalist in self.finalists if finalist.completed()),
            key=Finalist.merit,
            default=None,
        )
