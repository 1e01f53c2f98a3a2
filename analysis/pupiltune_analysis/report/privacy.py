"""A study's results without patients' images, and without the names of files, folders and groups."""

import json
import re
from collections import Counter
from dataclasses import replace
from typing import Any

import pyarrow.compute as pc

from pupiltune_analysis import wording
from pupiltune_analysis.grids import Grid
from pupiltune_analysis.results import Results, Row
from pupiltune_analysis.summary import Summary, TableSummary
from pupiltune_analysis.tags import Tag

_PATH = re.compile(r"[/\\]|\.(py|pt|pth|ckpt|safetensors|ya?ml|json|csv|txt|png|jpe?g)\b", re.IGNORECASE)
_PATH_IN_TEXT = re.compile(r"(?<![\w/])(~|\.{1,2}|[A-Za-z]:)?[/\\]\w\S*")
_WORD = re.compile(r"[\w-]+")
# The only `data` settings that are known to name nothing.
PUBLIC_DATA_KEYS = (
    "data.task",
    "data.size",
    "data.fit",
    "data.resize",
    "data.classes",
    "data.unknown",
    "data.crop",
    "data.halves",
)
_MODEL_NAMES = ("model.arch", "model.encoder")


def anonymous(summary: Summary) -> Summary:
    """The same numbers. What is not known to be harmless, such as error texts, is left out."""
    results = summary.results
    masks = _Masks(results)
    splits = results.data.get("splits", {})
    public = replace(
        results,
        title=f"{results.kind.capitalize()} study",
        data={
            "splits": {masks.text(name): _counts(split) for name, split in splits.items()},
            "instances": _counts(results.data.get("instances", {})),
        },
        notes=[masks.text(note) for note in results.notes],
        versions={name: masks.text(version) for name, version in results.versions.items()},
        importance={masks.value("method", method): shares for method, shares in results.importance.items()},
        samples=lambda run: [],
        generated=lambda run: None,  # they can resemble patients' images
    )
    trials = {trial["run"]: masks.trial(trial) for trial in summary.trials}
    return Summary(public, list(trials.values()), [_table(table, masks, trials) for table in summary.tables])


class _Masks:
    """Gives each private value a neutral name, the same wherever it appears."""

    def __init__(self, results: Results) -> None:
        columns = [name for name in ("group", "volume", "image") if name in results.scores.column_names]
        names = [name for column in columns for name in pc.unique(results.scores[column]).to_pylist()]
        for row in (row for table in results.tables for row in table.rows):
            if isinstance(groups := row.levels.get("data.labeled"), list):
                names += groups
        # A bare number is as likely to be a setting. Rows that list such groups get new labels instead.
        self._names = {name for name in map(str, filter(None, names)) if not name.isdigit()}
        self._phrases = sorted((name for name in self._names if not _WORD.fullmatch(name)), key=len)[::-1]
        self._stand_ins: dict[str, dict[str, int]] = {}

    def text(self, text: str) -> str:
        for phrase in self._phrases:
            text = text.replace(phrase, "(hidden)")
        text = _PATH_IN_TEXT.sub("(hidden)", text)
        return _WORD.sub(lambda word: "(hidden)" if word[0] in self._names else word[0], text)

    def value(self, key: str, value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        # The table of trials holds lists as JSON.
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        if not self._is_private(key, text):
            return value
        name = f"choice {self._number(key, text)}"
        if key == "data.labeled" and isinstance(value, list):
            return f"{name} ({wording.counted(len(value), 'group')})"
        return name

    def tags(self, by_tag: dict[Tag, Grid]) -> dict[Tag, Tag]:
        """A tag's name and values can be a site's or a surgeon's. Only the number of lesions is ours.

        Values are numbered by falling size, since their alphabetical order would help to guess them.
        """
        masked = {}
        for tag in sorted(by_tag, key=lambda tag: (tag.name, -len(by_tag[tag].names), by_tag[tag].names)):
            if tag.name == "lesions" and tag.value in ("none", "single", "multiple"):
                masked[tag] = tag
            else:
                name, value = self._number("tags", tag.name), self._number(f"tag {tag.name}", tag.value)
                masked[tag] = Tag(f"tag {name}", f"value {value}")
        return masked

    def _number(self, key: str, text: str) -> int:
        known = self._stand_ins.setdefault(key, {})
        return known.setdefault(text, len(known) + 1)

    def _is_private(self, key: str, text: str) -> bool:
        if key in ("data.labeled", "data.unlabeled"):
            return not text.isdigit()
        if key.startswith("data."):
            return key not in PUBLIC_DATA_KEYS
        return self.text(text) != text or (key not in _MODEL_NAMES and bool(_PATH.search(text)))

    def trial(self, trial: dict[str, Any]) -> dict[str, Any]:
        masked = {
            key: self.value(key, value) for key, value in trial.items() if "." in key or key == "method"
        }
        return trial | masked | {"error": None}


def _table(table: TableSummary, masks: _Masks, trials: dict[str, dict[str, Any]]) -> TableSummary:
    plans = [_row(row.plan, masks) for row in table.rows]
    tags = [masks.tags(row.by_tag) for row in table.rows]
    uses = Counter(plan.label for plan in plans)
    labels = {
        row.plan.label: plan.label if uses[plan.label] == 1 else f"{plan.label} (row {number})"
        for number, (row, plan) in enumerate(zip(table.rows, plans, strict=True), start=1)
    }
    rows = [
        replace(
            row,
            plan=plan.model_copy(
                update={"label": labels[row.plan.label], "reference": labels.get(plan.reference or "")}
            ),
            trials=[trials[trial["run"]] for trial in row.trials],
            by_tag={masked: row.by_tag[tag] for tag, masked in own.items()},
            tag_verdicts={own[tag]: verdict for tag, verdict in row.tag_verdicts.items()},
        )
        for row, plan, own in zip(table.rows, plans, tags, strict=True)
    ]
    plan = table.plan.model_copy(
        update={"name": masks.text(table.plan.name), "rows": [row.plan for row in rows]}
    )
    return TableSummary(plan, masks.text(table.split), rows, table.words)


def _row(row: Row, masks: _Masks) -> Row:
    levels = {key: masks.value(key, value) for key, value in row.levels.items()}
    method, label = masks.value("method", row.method), masks.text(row.label)
    captions = list(map(masks.text, row.captions))
    if levels != row.levels or method != row.method:
        named = (f"{key}={wording.setting(value)}" for key, value in levels.items() if key != "method.name")
        label = ", ".join(captions := [method, *named])
    return row.model_copy(update={"levels": levels, "method": method, "label": label, "captions": captions})


def _counts(values: Any) -> dict[str, int]:
    return {key: value for key, value in values.items() if isinstance(value, int)}
