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
from pupiltune_spaces.tasks import HEADLINES
from pupiltune_trainables.run_folder import RunRecord


def _trial_schema(score: str) -> pa.Schema:
    validation = pa.struct({"step": pa.int64(), "loss": pa.float64(), score: pa.float64()})
    return pa.schema(
        dict.fromkeys(["run", "stage", "method", "status", "error", "hardware"], pa.string())
        | dict.fromkeys(["number", "seed", "fold", "steps", "labeled", "unlabeled", "validation"], pa.int64())
        | dict.fromkeys([score, "seconds", "devices", "latency_median_ms", "latency_p99_ms"], pa.float64())
        | {"history": pa.list_(validation)},
        metadata={"format": "1"},
    )


def collect(folder: StudyFolder) -> Results:
    """Also writes trials.parquet and scores.parquet."""
    study = folder.record()
    records = folder.records(study.entries)
    entries = [entry for entry in study.entries if entry.run in records]
    score = HEADLINES[study.task].column
    trials = _trial_table(entries, records, score)
    parts = {
        run: read_scores(folder.run(run).scores_file)
        for run, record in records.items()
        if record.status == "complete"
    }
    scores = pa.concat_tables(
        [
            part.append_column("run", pa.repeat(run, len(part)))
            for run, part in (parts or {"": score_table([], study.task)}).items()
        ],
        promote_options="default",
    )
    with replacing(folder.path / "trials.parquet") as scratch:
        pq.write_table(trials, scratch)
    write_scores(scores, folder.path / "scores.parquet")
    return Results(
        kind=study.kind,
        task=study.task,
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
        importance=_importance(entries, trials, score),
        samples=lambda run: folder.run(run).samples(),
        generated=lambda run: folder.run(run).generated(),
    )


def _trial_table(entries: Sequence[Entry], records: Mapping[str, RunRecord], score: str) -> pa.Table:
    rows, schema = [], _trial_schema(score)
    for entry in entries:
        record = records[entry.run]
        counts = {name: record.frames[name] for name in ("labeled", "unlabeled")} | {
            "validation": record.frames["val"]
        }
        outcome = record.model_dump(include=set(schema.names)) | {
            "steps": record.step,
            score: record.score,
            "history": [{"step": at.step, "loss": at.loss, score: at.score} for at in record.history],
        }
        rows.append(dict(entry) | outcome | counts)
    trials = pa.Table.from_pylist(rows, schema)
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


def _importance(entries: Sequence[Entry], trials: pa.Table, score: str) -> dict[str, dict[str, float]]:
    found = {}
    for method in {entry.method: None for entry in entries if entry.stage == "search"}:
        places = [
            place for place, entry in enumerate(entries) if (entry.stage, entry.method) == ("search", method)
        ]
        found[method] = importances(trials.take(places), _keys([entries[place] for place in places]), score)
    return found
