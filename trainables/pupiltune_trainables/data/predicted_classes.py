"""Another classifier's CSV: a row for each image, and a column of probabilities for each class."""

from pathlib import Path

import numpy as np

from pupiltune_analysis.csv_text import restore
from pupiltune_trainables.data.findings import Findings, Problem, some
from pupiltune_trainables.data.formats import manifest
from pupiltune_trainables.data.formats.reading import column_key, read_table
from pupiltune_trainables.data.items import HALVES, half_name
from pupiltune_trainables.data.references import References

_IMAGE = (*manifest.columns_for("classification", None)["image"], "id", "name")
_WORDS = ("probability", "prob", "proba", "p", "score")
Lines = list[tuple[int, dict[str, str]]]
_ONCE = "An image may be predicted once. Remove the repeats."
_ROUNDING = 0.006  # of a probability with two decimals


def read(path: Path, references: References, findings: Findings) -> dict[int, np.ndarray]:
    """By row of the references. With two classes, one column is enough."""
    classes, found = references.dataset.classes, dict[int, np.ndarray]()
    with findings.collecting():
        if not (lines := list(read_table(str(path), _IMAGE))):
            raise Problem("Predictions need a header with an `image` column, and rows.", f"{path} has none")
        image = next(name for name in _IMAGE if name in lines[0][1])
        if lines[0][1].keys() >= {"class", "probability"}:
            lines = _a_row_an_image(lines, image, classes, path)
        columns = _columns(list(lines[0][1]), classes, path, findings)
        for line, cells in lines:
            with findings.collecting():
                where, name = f"{path}, line {line}", restore(cells[image])
                if (row := references.predicted_row(name, where, findings)) in found:
                    raise Problem(_ONCE, f"{where} has {name} again")
                found[row] = _probabilities([cells[key] if key else None for key in columns], where)
        if not findings.counts:
            _check_meaning(np.array(list(found.values())), columns, classes, path)
    findings.raise_problems(str(path))
    return found


def _check_meaning(values: np.ndarray, columns: list[str | None], classes: list[str], path: Path) -> None:
    """A table often has the winner's probability, or the true labels under a class's name."""
    if columns[-1] in _WORDS and values[:, 1].min() >= 0.5:
        rule = f"If it is the probability of {classes[1]}, and not of whichever class won, name it p_{classes[1]}."
        raise Problem(rule, f"{columns[-1]} in {path} is never under 0.5")
    given = [column for column in columns if column]
    if np.isin(values, (0, 1)).all() and not any(set(column.split("_")) & {*_WORDS} for column in given):
        rule = f"These may be the true labels. Name the column of probabilities as in p_{classes[-1]}."
        raise Problem(rule, f"{some(given)} in {path} holds only 0 and 1")


def _a_row_an_image(lines: Lines, image: str, classes: list[str], path: Path) -> Lines:
    """From a row for each image and class, as `predict` writes them."""
    merged: dict[str, tuple[int, dict[str, str]]] = {}
    for line, cells in lines:
        name = cells[image]
        name = half_name(name, cells["part"]) if cells.get("part") in HALVES else name
        _, row = merged.setdefault(name, (line, {image: name}))
        if (column := f"p_{column_key(restore(cells['class']))}") in row:
            raise Problem(_ONCE, f"{path}, line {line} has {name} again")
        row[column] = cells["probability"]
    for line, row in merged.values():
        if row.keys() != {image, *(f"p_{column_key(name)}" for name in classes)}:
            rule = f"With a `class` column, an image needs a row for each class ({some(classes, 12)}). Or remove the column."
            raise Problem(rule, f"{path}, line {line} has {row[image]}")
    return list(merged.values())


def _columns(header: list[str], classes: list[str], path: Path, findings: Findings) -> list[str | None]:
    def named(keys: list[str]) -> list[str | None]:
        spelled = ([*(f"{w}_{key}" for w in _WORDS), *(f"{key}_{w}" for w in _WORDS), key] for key in keys)
        return [next((name for name in names if name in header), None) for names in spelled]

    lone = next((word for word in _WORDS if word in header), None)
    for columns in (
        named([column_key(name) for name in classes]),
        named([str(number) for number in range(len(classes))]),
        [None, lone],
    ):
        given = [column for column in columns if column]
        if len(columns) == len(classes) and len(set(given)) == len(given) >= len(classes) - (
            len(classes) == 2
        ):
            read_as = [
                f"{column} for {name}" for column, name in zip(columns, classes, strict=True) if column
            ]
            findings.note(f"Probabilities come from the columns {some(read_as, 12)}.")
            return columns
    rule = f"Each class ({some(classes, 12)}) needs a column of its name, such as {classes[-1]} or p_{classes[-1]}."
    raise Problem(rule, f"{path} has {some(header, 12)}")


def _probabilities(cells: list[str | None], where: str) -> np.ndarray:
    given = [_number(cell, where) for cell in cells if cell is not None]
    values = np.array([1 - given[0] if cell is None else _number(cell, where) for cell in cells])
    if abs(values.sum() - 1) > _ROUNDING * len(values):
        rule = "An image's probabilities must add up to 1. Take the softmax first."
        raise Problem(rule, f"{where} adds up to {values.sum():.3g}")
    return values


def _number(cell: str, where: str) -> float:
    try:
        value = float(cell.removesuffix("%").replace(",", ".")) / (100 if cell.endswith("%") else 1)
    except ValueError:
        value = np.nan
    if not 0 <= value <= 1:
        raise Problem("A probability must be a number from 0 to 1.", f"{where} has {cell or 'an empty cell'}")
    return value
