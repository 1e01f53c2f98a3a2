"""Gathers a study's runs into its tables of trials and scores."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pupiltune.importance import importances
from pupiltune.study_folder import Entry, StudyFolder
from pupiltune_analysis.results import Results
from pupiltune_analysis.scores import read_scores, score_table, write_scores
from pupiltune_spaces.files import replacing
from pupiltune_trainables.run_folder import RunRecord

_VALIDATION = pa.struct({"step": pa.int64(), "loss": pa.float64(), "val_dice": pa.float64()})
_TRIALS = pa.schema(
    dict.fromkeys(["run", "stage", "method", "status", "error", "hardware"], pa.string())
    | dict.fromkeys(["number", "seed", "fold", "steps", "labeled", "unlabeled", "validation"], pa.int64())
    | dict.fromkeys(["val_dice", "seconds", "devices"], pa.float64())
    | {"history": pa.list_(_VALIDATION)},
    metadata={"format": "1"},
)


def collect(folder: StudyFolder) -> Results:
    """Also writes trials.parquet and scores.parquet."""
    study = folder.record()
    runs = {entry.run: folder.run(entry.run) for entry in study.entries}
    records = {run: own.record() for run, own in runs.items() if own.record_file.exists()}
    entries = [entry for entry in study.entries if entry.run in records]
    trials = _trial_table(entries, records)
    parts = {
        run: read_scores(runs[run].scores_file)
        for run, record in records.items()
        if record.status == "complete"
    }
    scores = pa.concat_tables(
        part.append_column("run", pa.repeat(run, len(part)))
        for run, part in (parts or {"": score_table([])}).items()
    )
    with replacing(folder.path / "trials.parquet") as scratch:
        pq.write_table(trials, scratch)
    write_scores(scores, folder.path / "scores.parquet")
    return Results(
        kind=study.kind,
        title=study.title,
        finished=study.finished,
        tables=study.tables,
        trials=trials,
        scores=scores,
        classes=study.classes,
        per_volume=study.per_volume,
        data=study.data,
        versions=study.versions,
        notes=study.notes,
        importance=_importance(entries, trials),
        samples=lambda run: folder.run(run).samples(),
    )


def _trial_table(entries: Sequence[Entry], records: Mapping[str, RunRecord]) -> pa.Table:
    rows = []
    for entry in entries:
        record = records[entry.run]
        counts = {name: record.frames[name] for name in ("labeled", "unlabeled")} | {
            "validation": record.frames["val"]
        }
        outcome = record.model_dump(include=set(_TRIALS.names)) | {
            "steps": record.step,
            "val_dice": record.val_dice,
        }
        rows.append(dict(entry) | outcome | counts)
    trials = pa.Table.from_pylist(rows, _TRIALS)
    for key in _keys(entries):
        trials = trials.append_column(key, _column([entry.values.get(key) for entry in entries]))
    return trials


def _keys(entries: Sequence[Entry]) -> list[str]:
    return list({key: None for entry in entries for key in entry.values})


def _column(values: list[Any]) -> pa.Array:
    kinds = {type(value) for value in values if value is not None}
    if kinds <= {int, float} or kinds in ({str}, {bool}):
        return pa.array(values)
    return pa.array([value if isinstance(value, str | None) else json.dumps(value) for value in values])


def _importance(entries: Sequence[Entry], trials: pa.Table) -> dict[str, dict[str, float]]:
    found = {}
    for method in {entry.method: None for entry in entries if entry.stage == "search"}:
        places = [
            place for place, entry in enumerate(entries) if (entry.stage, entry.method) == ("search", method)
        ]
        found[method] = importances(trials.take(places), _keys([entries[place] for place in places]))
    return found
