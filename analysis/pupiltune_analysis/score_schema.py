"""The columns of a table of scores, and the rules that any such table must keep."""

import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place

VERSION = 1
VERSION_KEY = "format_version"
SCHEMA = pa.schema(
    {
        "split": pa.string(),
        "seed": pa.int64(),
        "fold": pa.int64(),
        "group": pa.string(),
        "volume": pa.string(),
        "image": pa.string(),
        "class": pa.string(),
        "tp": pa.int64(),
        "fp": pa.int64(),
        "fn": pa.int64(),
        "dice": pa.float64(),
        "iou": pa.float64(),
        "hd95": pa.float64(),
    },
    metadata={VERSION_KEY: str(VERSION)},
)
REQUIRED = [name for name in SCHEMA.names if name not in ("fold", "volume", "iou")]
_NEVER_EMPTY = ("image", "class", "tp", "fp", "fn")
_LARGEST = {"tp": 1e15, "fp": 1e15, "fn": 1e15, "dice": 1, "iou": 1, "hd95": 1e9}


def check_version(version: str, path: Place) -> None:
    if version != str(VERSION):
        raise InputError(
            f"{path} holds scores in format {version}, and this pupiltune reads format {VERSION}. "
            "Upgrade pupiltune, or score the predictions again."
        )


def check_columns(names: list[str], source: str) -> None:
    if missing := [name for name in REQUIRED if name not in names]:
        raise InputError(
            f"{source} lacks the column {', '.join(missing)}. Scores need a header with "
            f"{', '.join(REQUIRED)}, as `pupiltune score` writes it."
        )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{source} has the column {repeated[0]} twice. Keep one.")


def conform(scores: pa.Table, source: str) -> pa.Table:
    """The table with the standard columns and types first, or an error that says why it cannot have them."""
    check_columns(scores.column_names, source)
    columns = {field.name: _column(scores, field, source) for field in SCHEMA}
    if columns["iou"].null_count == len(scores):
        columns["iou"] = pc.divide(columns["dice"], pc.subtract(2.0, columns["dice"]))
    others = {name: scores[name] for name in scores.column_names if name not in columns}
    return pa.table(columns | others, metadata=SCHEMA.metadata)


def _column(scores: pa.Table, field: pa.Field, source: str) -> pa.ChunkedArray:
    name = field.name
    if name not in scores.column_names:
        return pa.nulls(len(scores), field.type)
    try:
        column = scores[name].cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{source}: the column {name} must hold {field.type} values ({error}).") from None
    if pa.types.is_floating(field.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if name in _NEVER_EMPTY and column.null_count:
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(f"{source}: row {row + 1} of the scores has no {name}. Fill it in or drop the row.")
    if name in _LARGEST:
        for value in pc.min_max(column).as_py().values():
            if value is not None and not 0 <= value <= _LARGEST[name]:
                image = scores["image"][pc.index(column, value).as_py()]
                rule = "a fraction from 0 to 1" if _LARGEST[name] == 1 else "finite and not negative"
                raise InputError(f"{source}: image {image} has {name} {value}, which must be {rule}.")
    return column
