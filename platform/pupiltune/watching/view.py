"""A study's runs as they stand now. The folder of `train` counts as a study of one run."""

from dataclasses import dataclass
from functools import cached_property

from pupiltune.study_folder import Entry, StudyFolder, StudyRecord
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place
from pupiltune_trainables.run_folder import Point, RunFolder, RunRecord


@dataclass(frozen=True, eq=False)
class RunView:
    entry: Entry
    folder: RunFolder
    record: RunRecord

    @cached_property
    def curves(self) -> list[Point]:
        return self.folder.curves()

    @property
    def latest(self) -> dict[str, float]:
        return {name: value for point in self.curves for name, value in point.values.items()}


class StudyView:
    def __init__(self, path: Place) -> None:
        self._folder, self._single = StudyFolder(path), RunFolder(path)
        if not (self._folder.record_file.exists() or self._single.record_file.exists()):
            raise InputError(f"{path} holds no study or run. Name the --out folder of one.")
        self.study: StudyRecord | None = None
        self.runs: list[RunView] = []
        """Those that have started."""
        self._ended: dict[str, RunRecord] = {}
        self.refresh()

    @property
    def title(self) -> str:
        return self.study.title if self.study else f"Training of {self.runs[0].entry.method}"

    def refresh(self) -> None:
        if not self._folder.record_file.exists():
            record = self._single.record()
            method, seed = record.identity["method"]["name"], record.identity["train"]["seed"]
            entry = Entry(run=record.id, stage="ablation", method=method, seed=seed, values={})
            self.runs = [RunView(entry, self._single, record)]
            return
        self.study = self._folder.record()
        entries = self.study.entries
        records = self._ended | self._folder.records(one for one in entries if one.run not in self._ended)
        self._ended = {
            run: own for run, own in records.items() if own.status != "interrupted" and not own.retry
        }
        self.runs = [
            RunView(one, self._folder.run(one.run), records[one.run]) for one in entries if one.run in records
        ]
