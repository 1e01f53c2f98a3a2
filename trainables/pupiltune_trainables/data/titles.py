"""The classes of detection and classification, which go by their titles alone and have no background."""

import re
from collections.abc import Sequence
from typing import Any

from pupiltune_spaces.data import DataSettings, Source
from pupiltune_spaces.errors import suggest
from pupiltune_trainables.data import limits
from pupiltune_trainables.data.census import Census, distinct, fold
from pupiltune_trainables.data.findings import Findings, count, some
from pupiltune_trainables.data.known import BACKGROUND
from pupiltune_trainables.data.legend import ANY_OTHER, IGNORED, as_table, listed
from pupiltune_trainables.data.scan import Scan

UNKNOWN = "unknown"
_NEGATIVE = re.compile(
    r"\b(normals?|open|wide|healthy|neg(ative)?|controls?|benign|absent|false|not?|without)\b|^non"
)

Ids = dict[str, int]  # a title that is absent is left out


def resolve(
    scans: Sequence[Scan], censuses: Sequence[Census], settings: DataSettings, findings: Findings
) -> tuple[list[str], list[Ids]]:
    """The study's classes, and the id of each source's titles."""
    meanings = [_meanings(*pair, settings, findings) for pair in zip(scans, censuses, strict=True)]
    if settings.classes:
        classes = _kept(listed(settings.classes), settings, settings.task)
    else:
        classes = distinct(name for meaning in meanings for name in meaning.values())
        classes = sorted(classes, key=_negative_first) if settings.task == "classification" else classes
        findings.note(f"Classes, inferred from the labels: {some(classes, 12)}. data.classes sets them.")
    if settings.task == "classification" and len(classes) == 2:
        findings.note(f"The positive class is {classes[1]}, the second of data.classes.")
    known, ids = _with_unknown(classes, settings, findings)
    for meaning, census in zip(meanings, censuses, strict=True):
        for mark in census.frames:
            if mark.name in meaning and fold(meaning[mark.name]) not in ids:
                _refuse(mark.name, classes, census, findings)
    _check_number(known, settings, findings)
    return known, [
        {title: ids[fold(name)] for title, name in meaning.items() if fold(name) in ids}
        for meaning in meanings
    ]


def class_of(title: str, source: Source, task: str) -> str | None:
    """By the source's `classes` and then its `mapping`; None for a title that is left out."""
    given = source.classes or []
    own = as_table(given)
    own = _by_key([*own.values()]) | own if isinstance(given, dict) else own | _by_key(given)
    name = own.get(fold(title)) or own.get(ANY_OTHER) or title
    mapping = as_table(source.mapping) if isinstance(source.mapping, dict) else {}
    mapped = mapping.get(fold(title)) or mapping.get(fold(name))
    if not mapped and fold(name) not in _by_key([*own.values(), *mapping.values()]):
        mapped = mapping.get(ANY_OTHER)
    dropped = {IGNORED, *map(fold, source.ignore or []), *([BACKGROUND] if task == "detection" else [])}
    return mapped or name if dropped.isdisjoint(map(fold, (title, mapped or name))) else None


def _by_key(names: list[str]) -> dict[str, str]:
    return {fold(name): name for name in names}


def _kept(names: list[str], source: Source, task: str) -> list[str]:
    return distinct(filter(None, (class_of(name, source, task) for name in names)))


def _meanings(scan: Scan, census: Census, settings: DataSettings, findings: Findings) -> dict[str, str]:
    """The class of each title that is kept, in the order of the classes."""
    source = scan.source
    likely = census.likely_titles(list(census.frames), scan.titles)
    meanings = {}
    for title in sorted(census.titles, key=lambda title: _rank(title, likely)):
        if (name := class_of(title, source, settings.task)) is None:
            frames = count(sum(n for mark, n in census.frames.items() if mark.name == title), "frame")
            findings.note(f"Left out: the title '{title}', in {frames}.")
        elif fold(name) in _by_key(likely) or name != title or source.classes or settings.classes:
            meanings[title] = name
        else:
            _refuse(title, likely, census, findings)
    return meanings


def _rank(title: str, likely: list[str]) -> tuple[int, int]:
    """Bare class numbers keep their order, also from 10 on."""
    keys = [*map(fold, likely), fold(title)]
    return int(title) if all(key.isdecimal() for key in keys) and title.isdecimal() else 0, keys.index(
        fold(title)
    )


def _negative_first(name: str) -> tuple[bool, list[Any]]:
    parts = re.split(r"(\d+)", fold(name))
    negative = bool(_NEGATIVE.search(fold(name))) or name == "-1"
    return not negative, [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _with_unknown(classes: list[str], settings: DataSettings, findings: Findings) -> tuple[list[str], Ids]:
    """The classes once those of data.unknown have become one, and the id of each name in its folded form."""
    unknown = {UNKNOWN, *map(fold, settings.unknown or [])} if settings.task == "detection" else set()
    for name in settings.unknown or []:
        if fold(name) not in _by_key(classes) and not settings.scored_only:
            findings.problem(
                "data.unknown must name classes of the data.", f"{name} is none. {suggest(name, classes)}"
            )
    known = [name for name in classes if fold(name) not in unknown]
    ids = {fold(name): known.index(name) if name in known else len(known) for name in classes}
    return known + [UNKNOWN] * (len(known) < len(classes)), ids


def _check_number(classes: list[str], settings: DataSettings, findings: Findings) -> None:
    limits.check_classes(len(classes), findings)
    if settings.task == "classification" and len(classes) < 2:
        rule = "Classification needs two classes or more. Give each a folder, or name them in data.classes."
        findings.problem(rule, f"the labels have only {some(classes) or 'titles that are left out'}")
    elif settings.task == "detection" and classes == [UNKNOWN]:
        findings.problem("Some class must be known. Shorten data.unknown.", "all are unknown")


def _refuse(title: str, classes: list[str], census: Census, findings: Findings) -> None:
    mark = next(mark for mark in census.frames if mark.name == title)
    rule = (
        f"Each title must belong to a class ({some(classes, 12)}). Map it: data.mapping={{TITLE: CLASS}}, "
        "list it in data.classes, or leave it out with data.ignore."
    )
    findings.problem(
        rule, f"{mark} is in {count(census.frames[mark], 'frame')}, such as {census.example[mark]}"
    )
