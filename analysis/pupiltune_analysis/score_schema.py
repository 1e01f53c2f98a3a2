"""The columns of a table of scores, and the rules that any such table must keep."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_analysis.score_lists import check_lists
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place
from pupiltune_spaces.tasks import TaskName

VERSION = 1
VERSION_KEY = "format_version"
TAG = "tag_"
"""Starts the name of each column that scores are broken down by."""
_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()


def _schema(own: Mapping[str, pa.DataType]) -> pa.Schema:
    shared = {"split": _TEXT, "seed": _WHOLE, "fold": _WHOLE, "group": _TEXT}
    return pa.schema(shared | dict(own), metadata={VERSION_KEY: str(VERSION)})


SCHEMAS: dict[TaskName, pa.Schema] = {
    "segmentation": _schema(
        dict.fromkeys(["volume", "image", "class"], _TEXT)
        | dict.fromkeys(["tp", "fp", "fn"], _WHOLE)
        | dict.fromkeys(["dice", "iou", "hd95"], _REAL)
    ),
    "detection": _schema(
        {"image": _TEXT, "classes": pa.list_(_TEXT)}
        | dict.fromkeys(["true_ids", "class_ids"], pa.list_(pa.int16()))
        | {"confidences": pa.list_(_REAL), "matches": pa.list_(pa.int16()), "unknown_as_known": _WHOLE}
    ),
    "classification": _schema(
        {"image": _TEXT, "classes": pa.list_(_TEXT), "label": _TEXT, "predicted": _TEXT}
        | {"threshold": _REAL, "probabilities": pa.list_(_REAL)}
    ),
}
_OPTIONAL = ("fold", "volume", "iou", "threshold")
_MAY_BE_EMPTY = (*_OPTIONAL, "split", "seed", "group", "dice", "hd95")
_LARGEST = dict.fromkeys(["tp", "fp", "fn", "unknown_as_known"], 1e15) | {"dice": 1, "iou": 1, "hd95": 1e9}


def task_of(columns: Collection[str]) -> TaskName:
    """The task whose table shares the most of these columns."""
    return max(SCHEMAS, key=lambda task: len(set(SCHEMAS[task].names) & set(columns)))


def check_version(version: str, path: Place) -> None:
    if version != str(VERSION):
        raise InputError(
            f"{path} holds scores in format {version}, and this pupiltune reads format {VERSION}. "
            "Upgrade pupiltune, or score the predictions again."
        )


def check_columns(names: list[str], source: str) -> None:
    required = [name for name in SCHEMAS[task_of(names)].names if name not in _OPTIONAL]
    if missing := [name for name in required if name not in names]:
        raise InputError(
            f"{source} lacks the column {', '.join(missing)}. Scores need a header with "
            f"{', '.join(required)}, as `pupiltune score` writes it."
        )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{source} has the column {repeated[0]} twice. Keep one.")


def conform(scores: pa.Table, source: str) -> pa.Table:
    """The table with the standard columns and types first, or an error that says why it cannot have them."""
    check_columns(scores.column_names, source)
    task = task_of(scores.column_names)
    tags = [pa.field(name, _TEXT) for name in scores.column_names if name.startswith(TAG)]
    columns = {field.name: _column(scores, field, source) for field in [*SCHEMAS[task], *tags]}
    if task == "segmentation" and columns["iou"].null_count == len(scores):
        columns["iou"] = pc.divide(columns["dice"], pc.subtract(2.0, columns["dice"]))
    others = {name: scores[name] for name in scores.column_names if name not in columns}
    scores = pa.table(columns | others, metadata=SCHEMAS[task].metadata)
    check_lists(scores, task, source)
    return scores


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
    if column.null_count and name not in _MAY_BE_EMPTY and not name.startswith(TAG):
        row = pc.index(column.is_null(), True).as_py()
        raise InputError(f"{source}: row {row + 1} of the scores has no {name}. Fill it in or drop the row.")
    if name in _LARGEST:
        for value in pc.min_max(column).as_py().values():
            if value is not None and not 0 <= value <= _LARGEST[name]:
                image = scores["image"][pc.index(column, value).as_py()]
                rule = "a fraction from 0 to 1" if _LARGEST[name] == 1 else "finite and not negative"
                raise InputError(f"{source}: image {image} has {name} {value}, which must be {rule}.")
    return column
