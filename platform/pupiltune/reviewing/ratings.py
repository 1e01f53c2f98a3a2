"""The filled-in ratings, as spreadsheets save them."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pupiltune.reviewing.key import Key
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.findings import Findings, Problem
from pupiltune_trainables.data.formats.reading import read_table

# Xu et al., EPMA Journal 2026: the points that each part of the score may get.
PARTS = {"diagnosis": (0, 1), "none_missed": (0, 1), "placement": (0, 0.5, 1)}
_WORDS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0", "½": "0.5", "1/2": "0.5"}

Ratings = dict[str, list[list[float]]]  # by item: each rater's points for the parts


def read(files: Sequence[Path], key: Key) -> Ratings:
    """Each file is one rater's. A row that is all blank is not rated yet."""
    ratings: Ratings = defaultdict(list)
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A file of ratings is named twice. Name each rater's once.")
    for file in files:
        if not file.is_file():
            raise InputError(f"There is no file of ratings at {file}. Check the path.")
        if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise InputError(f"{file} is a workbook. Save it as CSV UTF-8.")
        with (findings := Findings()).collecting():
            for code, points in _of_rater(file, key, findings).items():
                ratings[code].append(points)
        findings.raise_problems(str(file))
    return dict(ratings)


def _of_rater(file: Path, key: Key, findings: Findings) -> dict[str, list[float]]:
    lines, rated = list(read_table(str(file), ["item"])), {}
    if not lines or not lines[0][1].keys() >= PARTS.keys():
        raise Problem(f"Ratings need the columns item, {', '.join(PARTS)}, and rows.", f"{file} lacks some")
    for line, row in lines:
        with findings.collecting():
            where, code = f"{file}, line {line}", row["item"].upper()
            if not any(row[part] for part in PARTS):
                continue
            if code not in key.items:
                rule = "Each row must name an item of this review's sheet. Remove the others."
                raise Problem(rule, f"{where} has {row['item'] or 'no item'}")
            if code in rated:
                raise Problem(
                    "A rater may rate an item once. Give each rater a file.", f"{where} has {code} again"
                )
            rated[code] = [_points(row[part], part, where) for part in PARTS]
    return rated


def _points(cell: str, part: str, where: str) -> float:
    with suppress(ValueError):
        if (points := float(_WORDS.get(cell.lower(), cell.replace(",", ".")))) in PARTS[part]:
            return points
    rule = f"{part} must be {' or '.join(map(str, PARTS[part]))}. Mend it, or leave the whole row blank."
    raise Problem(rule, f"{where} has {cell or 'an empty cell'}")
