"""Bounds far above real data, so that a damaged or mistaken file is refused before it fills the memory."""

import os

from pupiltune_spaces.data import MOST_CLASSES
from pupiltune_trainables.data.findings import Findings, Problem

PIXELS = 80_000_000
FILE_BYTES = 1 << 30
FOLDER_DEPTH = 32
OUTLINE_PIXELS = 2_000_000


def check_pixels(height: int, width: int, path: str) -> None:
    if height * width > PIXELS:
        raise too_many_pixels(f"{path} is {width}×{height}")


def check_classes(total: int, findings: Findings) -> None:
    if total > MOST_CLASSES:
        rule = f"A study may have at most {MOST_CLASSES} classes. Merge them with data.mapping."
        findings.problem(rule, f"the labels have {total:,}")


def too_many_pixels(detail: str) -> Problem:
    return Problem(f"An image or label may have at most {PIXELS:,} pixels. Shrink it or cut it up.", detail)


def read_bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - a Path costs more than reading a small file
        if (size := os.fstat(file.fileno()).st_size) > FILE_BYTES:
            rule = f"An image or annotation file may have at most {FILE_BYTES >> 30} GiB. Split it up."
            raise Problem(rule, f"{path} has {size:,} bytes")
        return file.readall()
