"""One method's part of a search: its trials, its finalists and its choice."""

from dataclasses import dataclass, field
from statistics import fmean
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

    def completed(self) -> list[tuple[float, Request]]:
        """The validation Dice of each rerun that ran to its end."""
        records = ((rerun.job.folder.record(), rerun) for rerun in self.reruns)
        return [(record.val_dice or 0.0, rerun) for record, rerun in records if record.status == "complete"]

    def merit(self) -> float:
        """Mean validation Dice. A rerun that failed counts as 0: settings that diverge are poor ones."""
        return sum(dice for dice, _ in self.completed()) / len(self.reruns)


@dataclass
class Arm:
    base: Config
    sampler: Sampler
    given: list[dict[str, Any]]
    """The values of the first trials: those of an earlier sitting, then the study's starting points."""
    replayed: int
    runs: list[str] = field(default_factory=list)
    """The run of each trial so far."""
    complete: dict[str, tuple[RunRecord, Request]] = field(default_factory=dict)
    finalists: list[Finalist] = field(default_factory=list)

    @property
    def method(self) -> str:
        return self.base.method.name

    @property
    def asked(self) -> int:
        return len(self.runs)

    @property
    def is_exhausted(self) -> bool:
        """A space of a few choices soon gives nothing but repeats."""
        return not self.sampler.space or set(self.runs[-_MOST_REPEATS:]) <= set(self.runs[:-_MOST_REPEATS])

    def ask(self) -> tuple[int, dict[str, Any]]:
        return self.sampler.ask(self.given[self.asked] if self.asked < len(self.given) else {})

    def tell(self, request: Request) -> None:
        assert request.entry.number is not None
        record = request.job.folder.record()
        self.sampler.tell(request.entry.number, record)
        if record.status == "complete":
            self.complete.setdefault(record.id, (record, request))

    def seconds_per_run(self) -> float:
        return fmean([record.seconds for record, _ in self.complete.values()] or [0])

    def best_trials(self, count: int) -> list[Request]:
        ranked = sorted(
            self.complete.values(), key=lambda pair: (-(pair[0].val_dice or 0), pair[1].entry.number)
        )
        return [request for _, request in ranked[:count]]

    def choice(self) -> Finalist | None:
        return max(
            (finalist for finalist in self.finalists if finalist.completed()),
            key=Finalist.merit,
            default=None,
        )
