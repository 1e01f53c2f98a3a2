"""Spans an ablation's tables into configs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pupiltune_spaces.ablation import AblationSettings, TableSettings
from pupiltune_spaces.config import Config, applies_to
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.keys import flatten, short_name
from pupiltune_spaces.study import check_variable

_COUNTS = {"data.labeled": "labelled", "data.unlabeled": "unlabelled"}
_CONDITIONAL = ("method.", "data.unlabeled")


@dataclass(frozen=True)
class ConfigRow:
    label: str
    captions: list[str]
    config: Config
    values: dict[str, Any]
    """The dotted keys that the table's factors, or its reference, set and that have an effect here."""
    capped: bool
    """The row asks for more unlabelled frames than there are, and has what there is."""
    reference: str | None = None
    published: float | None = None


@dataclass(frozen=True)
class RowMaker:
    ablation: AblationSettings
    bases: Sequence[Config]
    """A row starts from the one that has its method, so that each method keeps its own tuning, or else the first."""
    pool_size: Callable[[Config], int]

    def rows(self, name: str, table: TableSettings) -> list[ConfigRow]:
        """Combinations that come to the same config share a row."""
        section, combinations = f"The ablation's table {name!r}", table.combinations()
        if table.published and len(table.published) != len(combinations):
            raise InputError(
                f"{section} has {len(combinations)} rows but {len(table.published)} published values."
            )
        rows: list[ConfigRow] = []

        def place_of(levels: Mapping[str, Any], published: float | None = None) -> int:
            row = self._row(table, levels, section)
            for place, other in enumerate(rows):
                if _in_effect(other.config) == _in_effect(row.config):
                    rows[place] = replace(other, capped=other.capped or row.capped)
                    return place
            taken = row.label in [other.label for other in rows]
            label = f"{row.label} ({len(rows) + 1})" if taken else row.label
            rows.append(replace(row, label=label, published=None if row.capped else published))
            return len(rows) - 1

        published = table.published or [None] * len(combinations)
        places = [place_of(levels, value) for levels, value in zip(combinations, published, strict=True)]
        for key, given in table.factors.items():
            if isinstance(given, list) and not any(key in row.values for row in rows):
                raise InputError(
                    f"{section} varies {key}, which has no effect with the base config's method and noise type. "
                    "Change those for this table with `set`, or leave the factor out."
                )
        change = self.ablation.reference if table.reference is None else table.reference
        for levels, place in zip(combinations, places, strict=True):
            if (reference := 0 if change is None else place_of(levels | change)) != place:
                rows[place] = replace(rows[place], reference=rows[reference].label)
        return rows

    def _row(self, table: TableSettings, levels: Mapping[str, Any], section: str) -> ConfigRow:
        for name, level in levels.items():
            if isinstance(named := table.factors.get(name), dict) and level not in named:
                raise InputError(f"{section}: {name} has no level {level!r}. {suggest(str(level), named)}")
        values, own = table.values(levels), self.bases[0].method.name
        for key in values:
            check_variable(key, section)
        method = str(values.get("method.name", own))
        base = next((base for base in self.bases if base.method.name == method), self.bases[0])
        config = base.changed(
            {key: values[key] for key in values if applies_to(method, key, own, base.data.task)}, section
        )
        counts = {key: self._scaled(getattr(config.data, key.removeprefix("data."))) for key in _COUNTS}
        asked = counts["data.unlabeled"]
        if config.batch_counts[1]:
            pool = self.pool_size(config.changed(counts, section))
            counts["data.unlabeled"] = None if pool and asked is None else pool
        effective = [f"{key}." for key in flatten(_in_effect(config))]
        varied = {
            key: counts.get(key, value)
            for key, value in table.values(levels, fixed=False).items()
            if any(other.startswith(f"{key}.") for other in effective) or not key.startswith(_CONDITIONAL)
        }
        shown = [
            _caption(name, varied[name])
            if name in varied and not isinstance(table.factors.get(name), dict)
            else str(level)
            for name, level in levels.items()
            if varied.keys() & table.values({name: level}, fixed=False).keys()
        ]
        capped = bool(asked) and counts["data.unlabeled"] != asked
        return ConfigRow(", ".join(shown) or method, shown, config.changed(counts, section), varied, capped)

    def _scaled(self, count: Any) -> Any:
        return max(1, round(count * self.ablation.scale)) if count and isinstance(count, int) else count


def _in_effect(config: Config) -> dict[str, Any]:
    content = config.content() | {"method": config.method.in_effect()}
    if not config.batch_counts[1]:
        del content["data"]["unlabeled"]
    return content


def _caption(key: str, value: Any) -> str:
    if key == "method.name":
        return str(value)
    if key not in _COUNTS:
        return f"{short_name(key)}={value}"
    # Groups are patients or videos, whose names must stay out of a report that is shared.
    count = f"{len(value)} groups" if isinstance(value, list) else "all" if value is None else value
    return f"{count} {_COUNTS[key]}"
