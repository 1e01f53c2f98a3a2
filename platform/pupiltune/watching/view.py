"""A study's runs as they stand now. The folder of `train` counts as a study of one run."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

from pupiltune.study_folder import Entry, StudyFolder, StudyRecord
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place
from pupiltune_trainables.run_folder import Point, RunFolder, RunRecord

_READS_AT_ONCE = 16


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
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            self.runs = [run for run in pool.map(self._view, self.study.entries) if run]

    def _view(self, entry: Entry) -> RunView | None:
        folder = self._folder.run(entry.run)
        try:
            record = self._ended.get(entry.run) or folder.record()
        except FileNotFoundError:
            return None
        if record.status != "interrupted" and not record.retry:
            self._ended[entry.run] = record
        return RunView(entry, folder, record)
