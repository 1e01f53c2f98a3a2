"""Spans an ablation's tables into configs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pupiltune_spaces.ablation import TableSettings
from pupiltune_spaces.config import Config, applies_to
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.study import Study, check_variable

_COUNTS = ("data.labeled", "data.unlabeled")


@dataclass(frozen=True)
class ConfigRow:
    label: str
    config: Config
    values: dict[str, Any]
    """The dotted keys that the table's factors, or its reference, set."""
    reference: str | None = None
    published: float | None = None


def table_rows(study: Study, name: str, table: TableSettings, bases: Sequence[Config]) -> list[ConfigRow]:
    """A row starts from the one of `bases` that has its method, so that each method keeps its own tuning."""
    section, combinations = f"The ablation's table {name!r}", table.combinations()
    if table.published and len(table.published) != len(combinations):
        raise InputError(
            f"{section} has {len(combinations)} rows but {len(table.published)} published values."
        )
    rows: list[ConfigRow] = []

    def row_for(levels: Mapping[str, Any], published: float | None = None) -> int:
        row = _row(study, table, levels, bases, section)
        same = (
            place for place, other in enumerate(rows) if _in_effect(other.config) == _in_effect(row.config)
        )
        if (place := next(same, None)) is None:
            label = (
                f"{row.label} ({len(rows) + 1})"
                if row.label in [other.label for other in rows]
                else row.label
            )
            rows.append(replace(row, label=label, published=published))
        return len(rows) - 1 if place is None else place

    published = table.published or [None] * len(combinations)
    places = [row_for(levels, value) for levels, value in zip(combinations, published, strict=True)]
    change = study.ablation.reference if table.reference is None else table.reference
    for levels, place in zip(combinations, places, strict=True):
        reference = 0 if change is None else row_for(levels | change)
        if reference != place:
            rows[place] = replace(rows[place], reference=rows[reference].label)
    return rows


def _in_effect(config: Config) -> dict[str, Any]:
    content = config.content() | {"method": config.method.in_effect()}
    if not config.batch_counts[1]:
        del content["data"]["unlabeled"]
    return content


def _row(
    study: Study, table: TableSettings, levels: Mapping[str, Any], bases: Sequence[Config], section: str
) -> ConfigRow:
    for name, level in levels.items():
        if isinstance(named := table.factors.get(name), dict) and level not in named:
            raise InputError(f"{section}: {name} has no level {level!r}. {suggest(str(level), named)}")
    values = table.values(levels)
    for key in values:
        check_variable(key, section)
    method = str(values.get("method.name", bases[0].method.name))
    base = next((base for base in bases if base.method.name == method), bases[0])
    config = base.changed({key: value for key, value in values.items() if applies_to(method, key)}, section)

    def matters(key: str) -> bool:
        return applies_to(method, key) and (key != "data.unlabeled" or config.batch_counts[1] > 0)

    counts = {key: getattr(config.data, key.removeprefix("data.")) for key in _COUNTS}
    counts = {
        key: max(1, round(n * study.ablation.scale)) if n and isinstance(n, int) else n
        for key, n in counts.items()
    }
    varied = {
        key: counts.get(key, value)
        for key, value in table.values(levels, fixed=False).items()
        if matters(key)
    }
    shown = [
        _caption(name, varied[name]) if name in varied else str(level)
        for name, level in levels.items()
        if name in varied or any(key in varied for key in table.values({name: level}, fixed=False))
    ]
    return ConfigRow(", ".join(shown) or method, config.changed(counts, section), varied)


def _caption(key: str, value: Any) -> str:
    if key == "method.name":
        return str(value)
    if key in _COUNTS:
        kind = "labelled" if key == "data.labeled" else "unlabelled"
        # Groups are patients or videos, whose names must stay out of a report that is shared.
        return (
            f"{len(value)} groups {kind}"
            if isinstance(value, list)
            else f"{'all' if value is None else value} {kind}"
        )
    return f"{key.split('.', 1)[-1]}={value}"
