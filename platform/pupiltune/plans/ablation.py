"""An ablation: every row of every table, for each seed and fold, with shared runs trained once."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pupiltune.datasets import Datasets
from pupiltune.inputs import FITTING_KEYS, load_data_settings
from pupiltune.plans.plan import Plan, Request, auxiliary_requests, job_in
from pupiltune.study_folder import Entry, StudyFolder, StudyRecord
from pupiltune_analysis.results import Row, TablePlan
from pupiltune_spaces.ablation_rows import ConfigRow, RowMaker
from pupiltune_spaces.config import Config
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.keys import differences
from pupiltune_spaces.study import Study
from pupiltune_trainables.job import HeldOut, Job, identity, selection_of
from pupiltune_trainables.run_folder import RunRecord


@dataclass
class Ablation:
    """The tables and the runs that fill them. Laying it out writes nothing."""

    study: Study
    datasets: Datasets
    folder: StudyFolder
    tables: list[TablePlan] = field(default_factory=list)
    requests: dict[str, Request] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def lay_out(self, bases: Sequence[Config]) -> None:
        ablation = self.study.ablation
        for name, table in ablation.all_tables().items():
            if table.test != "test" and table.test not in ablation.external:
                known = suggest(table.test, ["test", *ablation.external])
                raise InputError(
                    f"The table {name!r} is tested on {table.test!r}, which ablation.external lacks. {known}"
                )
            if table.test != "test" and not ablation.external[table.test].get("path"):
                self.notes.append(
                    f"The table {name!r} is left out: ablation.external.{table.test}.path is not set."
                )
                continue
            spanned = RowMaker(ablation, bases, self._pool_size).rows(name, table)
            if any(row.capped for row in spanned):
                self.notes.append(
                    f"The table {name!r} asks for more unlabelled frames than there are, and uses all."
                )
            rows = [self._row(row, table.test) for row in spanned]
            published_in = ablation.published_in if table.published else None
            self.tables.append(TablePlan(name=name, rows=rows, split=table.test, published_in=published_in))
        if not self.tables:
            raise InputError(
                "The study has nothing to ablate. Add ablation.factors (see `pupiltune presets ablation`)."
            )
        if any(job.config.batch_counts[1] and job.config.data.unlabeled == 0 for job in self.jobs()):
            self.notes.append(
                "Where no frame is left unlabelled, the labelled frames also serve as the unlabelled ones."
            )

    def jobs(self) -> Iterator[Job]:
        return (request.job for request in self.requests.values())

    def _pool_size(self, config: Config) -> int:
        return len(selection_of(config, self.datasets(config.data)).unlabeled)

    def _row(self, row: ConfigRow, test: str) -> Row:
        first_seed = row.config.train.seed
        runs = [
            self._run(row.config.changed({"train.seed": seed, "data.fold": fold}), row, test)
            for seed in range(first_seed, first_seed + self.study.study.seeds)
            for fold in range(row.config.data.folds or 1)
        ]
        method = row.config.method.name
        return Row(
            label=row.label,
            captions=row.captions,
            runs=runs,
            method=method,
            levels=row.values,
            reference=row.reference,
            published=row.published,
        )

    def _run(self, config: Config, row: ConfigRow, test: str) -> str:
        job = job_in(self.folder, config, self.datasets)
        run = job.folder.path.name
        earlier = self.requests.get(run)
        job = (earlier.job if earlier else job).with_test_split()
        if test == "test" and not job.tests:
            raise InputError(
                "The data has no labelled test frames. Add test/, or cross-validate with data.folds=5."
            )
        if test != "test":
            job = job.with_test(test, self._external(test, job))
        entry = Entry(
            run=run,
            stage="ablation",
            method=config.method.name,
            seed=config.train.seed,
            fold=config.data.fold if config.data.folds else None,
            values=(earlier.entry.values if earlier else {}) | row.values,
            role=row.label,
        )
        self.requests[run] = request = Request(entry, job)
        for auxiliary in auxiliary_requests(request):
            self.requests.setdefault(auxiliary.entry.run, auxiliary)
        return run

    def _external(self, name: str, job: Job) -> HeldOut:
        fitting = job.config.data.model_dump(include=FITTING_KEYS) | {"scored_only": True}
        dataset = self.datasets(load_data_settings(self.study.ablation.external[name] | fitting))
        frames = HeldOut.of(dataset, job.dataset.classes, f"ablation.external.{name}")
        selection = job.selection()
        seen = job.dataset.layout["content"][
            np.concatenate([selection.labeled, selection.unlabeled, selection.val])
        ]
        if shared := len(frames.rows) - len(frames.without_videos_of(seen).rows):
            raise InputError(
                f"ablation.external.{name} is not external: {shared} of its frames are from videos with files "
                "that are trained or validated on. Remove those videos from one of the two folders."
            )
        return frames


def _changes(ablation: Ablation, earlier: Sequence[Entry], records: Mapping[str, RunRecord]) -> Iterator[str]:
    """What the new tables would lose of the work that was done for the old ones."""
    for entry in earlier:
        if not (record := records.get(entry.run)):
            continue
        if request := ablation.requests.get(entry.run):
            for name in record.tested:
                if name not in request.job.tests or name in request.job.untested(record):
                    yield f"the test set {name!r} is left out, or its data has changed"
        elif record.step and record.status != "failed":
            jobs = (identity(job.config, job.dataset) for job in ablation.jobs())
            yield f"its run {entry.title} is left out. The nearest now differs:"
            yield from min((differences(record.identity, other) for other in jobs), key=len)
            return


class AblationPlan(Plan):
    def __init__(self, ablation: Ablation, record: StudyRecord) -> None:
        super().__init__(ablation.folder, record)
        runs = self.folder.records(record.entries)
        if changes := list(dict.fromkeys(_changes(ablation, record.entries, runs))):
            mend = "An ablation can only grow, by seeds, levels and tables. Choose a new --out."
            raise InputError("\n  ".join([f"{self.folder.path} holds another study:", *changes[:8], mend]))
        # Seed by seed, so that the report of an unfinished study has every row.
        self._queue = deque(sorted(ablation.requests.values(), key=lambda request: request.entry.seed))
        self._done = {
            request
            for run, request in ablation.requests.items()
            if run in runs and request.job.is_ended_by(runs[run])
        }
        record.entries = [request.entry for request in self._queue]
        record.tables = ablation.tables
        record.notes += ablation.notes

    def next_request(self, idle: bool) -> Request | None:
        return self._queue.popleft() if self._queue else None

    def steps_to_come(self) -> float:
        return sum(
            request.job.config.train.steps for request in list(self._queue) if request not in self._done
        )
