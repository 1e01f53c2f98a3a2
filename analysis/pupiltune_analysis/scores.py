"""The table of scores: one row per image, and for segmentation per image and class."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pupiltune_analysis.grids import grid_of
from pupiltune_analysis.grids.base import mean_present
from pupiltune_analysis.score_csv import read_score_csv, write_score_csv
from pupiltune_analysis.score_schema import SCHEMAS, TAG, VERSION_KEY, check_version, conform, task_of
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import replacing
from pupiltune_spaces.places import Place
from pupiltune_spaces.tasks import HEADLINES, TaskName


def score_table(rows: list[dict[str, Any]], task: TaskName = "segmentation") -> pa.Table:
    """Of the rows' keys beyond the task's columns, only tags are kept."""
    schema = SCHEMAS[task]
    for key in dict.fromkeys(key for row in rows for key in row):
        if key.startswith(TAG):
            schema = schema.append(pa.field(key, pa.string()))
    return pa.Table.from_pylist(rows, schema)


def headline(scores: pa.Table, per_volume: bool = False) -> float:
    """Macro Dice, mAP or AUC, as the mean over seeds."""
    grid = grid_of(scores, per_volume=per_volume)
    grid.check_defined()
    return float(grid.headline.mean())


def by_class(scores: pa.Table, per_volume: bool = False) -> dict[str, float]:
    """The Dice, AP or AUC of each class that the labels show."""
    grid = grid_of(scores, per_volume=per_volume)
    values = {name: grid.by_seed(HEADLINES[grid.task].key, name) for name in grid.classes}
    return {name: float(by_seed.mean()) for name, by_seed in values.items() if by_seed.size}


def by_image(scores: pa.Table) -> dict[str, float]:
    """The macro Dice or AP of each image whose label shows something, or the probability of its true class."""
    grid = grid_of(scores)
    values = mean_present(grid.by_unit(), axis=0).tolist() if len(scores) else []
    return {name: value for name, value in zip(grid.names, values, strict=True) if not np.isnan(value)}


def write_scores(scores: pa.Table, path: Place) -> None:
    """Writes Parquet or CSV, by the suffix. Columns beyond the standard ones are kept."""
    write = write_score_csv if _is_csv(path) else pq.write_table
    with replacing(path) as scratch:
        write(conform(scores, "The table of scores"), scratch)


def read_scores(path: Place) -> pa.Table:
    is_csv = _is_csv(path)
    if not path.is_file():
        raise InputError(f"There is no score file at {path}. Check the path.")
    scores = conform(read_score_csv(path) if is_csv else _read_parquet(path), str(path))
    if task_of(scores.column_names) != "segmentation":
        return scores
    if len(blank := scores.filter(pc.field("dice").is_null() & (pc.field("tp") + pc.field("fn") > 0))):
        raise InputError(
            f"{path}: image {blank['image'][0]} has no dice for {blank['class'][0]}, though tp and fn say "
            "that its label shows it. Only an absent class may be left empty: score the image again."
        )
    return scores


def _read_parquet(path: Place) -> pa.Table:
    try:
        table = pq.ParquetFile(pa.BufferReader(path.read_bytes())).read()
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Copy or score it again.") from None
    check_version((table.schema.metadata or {}).get(VERSION_KEY.encode(), b"1").decode(), path)
    return table


def _is_csv(path: Place) -> bool:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path} cannot be a score file: its name must end in .csv or .parquet.")
    return path.suffix.lower() == ".csv"
