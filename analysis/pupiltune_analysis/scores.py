"""The table of segmentation scores: one row per image and class."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pupiltune_analysis.grid import MACRO, ScoreGrid, mean_present
from pupiltune_analysis.score_csv import read_score_csv, write_score_csv
from pupiltune_analysis.score_schema import SCHEMA, VERSION_KEY, check_version, conform
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import replacing
from pupiltune_spaces.places import Place


def score_table(rows: list[dict[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(rows, SCHEMA)


def macro_dice(scores: pa.Table, *, per_volume: bool = False) -> float:
    """The mean over the classes that an image (or volume) shows, then over images, then over seeds."""
    dice = ScoreGrid.of(scores, per_volume=per_volume).by_seed("dice", MACRO)
    if not dice.size:
        raise InputError(
            "Dice is undefined: none of the scored labels shows a foreground class. "
            "Check that the masks hold class ids, and score a split that shows some."
        )
    return float(dice.mean())


def image_dice(scores: pa.Table) -> dict[str, float]:
    """The macro Dice of each image whose label shows a foreground class."""
    grid = ScoreGrid.of(scores)
    dice = mean_present(grid.values("dice", MACRO), axis=0)
    return {name: float(value) for name, value in zip(grid.names, dice, strict=True) if not np.isnan(value)}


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
