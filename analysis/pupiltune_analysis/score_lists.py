"""The rules for the lists in a row of detection or classification scores."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import TaskName


def flat(lists: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """The items of a column of lists, and the row that each is from."""
    return pc.list_flatten(lists).to_numpy(), np.repeat(np.arange(len(lists)), _lengths(lists))


def check_lists(scores: pa.Table, task: TaskName, source: str) -> None:
    def refuse(rows: np.ndarray, rule: str) -> None:
        if len(rows):
            raise InputError(f"{source}: for image {scores['image'][rows[0]]}, {rule}. Score it again.")

    def check_items(column: str, limit: np.ndarray | float, rule: str, least: float = 0) -> None:
        items, rows = flat(scores[column])
        fits = (items >= least) & (items <= np.broadcast_to(limit, len(scores))[rows])
        refuse(rows[~fits], f"{column} must be {rule}")

    def check_lengths(column: str, like: str) -> None:
        differs = _lengths(scores[column]) != _lengths(scores[like])
        refuse(np.flatnonzero(differs), f"{column} must be as many as {like}")

    if task == "detection":
        for column in ("true_ids", "class_ids"):
            check_items(column, _lengths(scores["classes"]) - 1, "positions in classes, from 0")
        check_items("confidences", np.inf, "numbers", least=-np.inf)
        check_items("matches", 1023, "from 0 to 1023")
        for column in ("confidences", "matches"):
            check_lengths(column, "class_ids")
    if task == "classification":
        check_items("probabilities", 1 + 1e-6, "fractions from 0 to 1")
        check_lengths("probabilities", "classes")
        names, rows = flat(scores["classes"])
        for column in ("label", "predicted"):
            named = rows[names == scores[column].to_numpy()[rows]]
            refuse(np.setdiff1d(np.arange(len(scores)), named), f"{column} must be one of classes")


def _lengths(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(lists).to_numpy()
