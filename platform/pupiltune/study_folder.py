"""A study's folder and its record. Reading one needs neither Ray nor torch."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from platform import python_version
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from pupiltune.console import describe
from pupiltune_analysis.results import TablePlan
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.keys import differences
from pupiltune_spaces.places import Place, locate
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.run_folder import Record, RunFolder, RunRecord, read_record

if TYPE_CHECKING:
    from pupiltune_spaces.study import Study
    from pupiltune_trainables.data.dataset import Dataset

Kind = Literal["search", "ablation"]
_LIBRARIES = ("pupiltune", "torch", "segmentation-models-pytorch", "timm", "ray", "optuna", "numpy", "scipy")
_READS_AT_ONCE = 16


class Entry(BaseModel):
    """A run's place in a study."""

    run: str
    stage: Literal["search", "confirm", "ablation", "auxiliary"]
    method: str
    number: int | None = None
    seed: int
    fold: int | None = None
    values: dict[str, Any]
    """The searched or ablated settings, by dotted key."""
    role: str | None = None
    """The label of its row in an ablation, or what an auxiliary run is to the runs that learn from it."""

    @property
    def title(self) -> str:
        if self.number is not None:
            return f"{self.method}, trial {self.number}"
        role = "finalist" if self.stage == "confirm" else self.role or describe(self.values)
        fold = "" if self.fold is None else f"fold {self.fold}"
        return ", ".join(filter(None, dict.fromkeys([self.method, role, f"seed {self.seed}", fold])))


class StudyRecord(Record):
    kind: Kind
    title: str
    identity: dict[str, Any]
    """What must stay the same for the study to go on in this folder."""
    task: TaskName = "segmentation"
    classes: list[str]
    per_volume: bool
    data: dict[str, Any]
    versions: dict[str, str]
    entries: list[Entry] = []
    tables: list[TablePlan] = []
    notes: list[str] = []
    seconds: float = 0.0
    winner: str | None = None
    finished: bool = False


@dataclass(frozen=True)
class StudyFolder:
    path: Place

    @property
    def record_file(self) -> Place:
        return self.path / "study.json"

    @property
    def runs(self) -> Place:
        return self.path / "runs"

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.runs / run_id)

    def record(self) -> StudyRecord:
        if not self.record_file.exists():
            raise InputError(
                f"{self.path} has no study.json. Name the --out folder of a search or an ablation."
            )
        return read_record(StudyRecord, self.record_file)

    def records(self, entries: Iterable[Entry]) -> dict[str, RunRecord]:
        """By run, of those that have started. They are read side by side, since a bucket is slow to answer."""

        def read(run: str) -> RunRecord | None:
            try:
                return self.run(run).record()
            except FileNotFoundError:
                return None

        runs = dict.fromkeys(entry.run for entry in entries)
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            return {run: record for run, record in zip(runs, pool.map(read, runs), strict=True) if record}

    def open(self, kind: Kind, study: "Study", dataset: "Dataset", identity: dict[str, Any]) -> StudyRecord:
        """The record to go on from, with the entries of earlier sittings."""
        record = StudyRecord(
            kind=kind,
            title=study.study.title or f"{kind.capitalize()} of {study.method.name}",
            notes=[study.study.note] if study.study.note else [],
            identity={"command": kind} | identity,
            task=study.data.task,
            classes=dataset.classes,
            per_volume=bool(study.data.volume),
            data=dataset.summary(),
            versions={"python": python_version()} | {name: version(name) for name in _LIBRARIES},
        )
        if self.record_file.exists():
            earlier = self.record()
            if changes := differences(earlier.identity, record.identity):
                changes = changes[: 1 if earlier.kind != kind else 8]
                raise InputError(
                    "\n  ".join([f"{self.path} holds another study:", *changes, "Choose a new --out."])
                )
            record.entries, record.seconds = earlier.entries, earlier.seconds
            record.tables, record.winner = earlier.tables, earlier.winner
        return record


def trained_run(path: str | Place) -> RunFolder:
    """The complete run that a folder stands for: itself, or a search's winner."""
    folder, study = RunFolder(locate(path)), StudyFolder(locate(path))
    if study.record_file.exists():
        if not (winner := study.record().winner):
            raise InputError(
                f"{path} is an ablation or an unfinished search, so it has no winner. Name one of its runs/."
            )
        folder = study.run(winner)
    if not folder.record_file.exists():
        raise InputError(f"{path} holds no run. Name the --out folder of `train` or `search`.")
    if (status := folder.record().status) != "complete":
        raise InputError(f"The run in {path} is {status}, and has no model. Name a complete one.")
    return folder
