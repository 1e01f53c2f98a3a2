"""The `ablation` keys: the tables of a study, and the rows that each one spans."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from pupiltune_spaces.settings import Settings

# A dotted key with its values, or a name with named levels that each set several keys.
Factors = dict[str, Annotated[list[Any] | dict[str, dict[str, Any]], Field(min_length=1)]]


class TableSettings(Settings):
    factors: Factors = Field(min_length=1)
    fixed: dict[str, Any] = Field(default={}, alias="set")
    reference: dict[str, Any] | None = None
    """What to change in a row to reach the row that it is tested against."""
    test: str = "test"
    published: list[float | None] = []
    """One value for each combination of the factors, in order."""

    def combinations(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.factors, levels, strict=True))
            for levels in itertools.product(*self.factors.values())
        ]

    def values(self, levels: Mapping[str, Any], *, fixed: bool = True) -> dict[str, Any]:
        """The dotted keys that one combination sets."""
        values = dict(self.fixed) if fixed else {}
        for name, level in levels.items():
            named = self.factors.get(name)
            values |= named[level] if isinstance(named, dict) else {name: level}
        return values


class AblationSettings(Settings):
    factors: Factors = {}
    """One table each, varied one at a time."""
    tables: dict[str, TableSettings] = {}
    reference: dict[str, Any] | None = None
    external: dict[str, dict[str, Any]] = {}
    """The `data` keys of each external test set."""
    scale: float = Field(default=1.0, gt=0)
    """Multiplies every count of labelled and unlabelled frames."""
    published_in: str | None = None

    def all_tables(self) -> dict[str, TableSettings]:
        single = {
            name: TableSettings.model_validate({"factors": {name: levels}})
            for name, levels in self.factors.items()
        }
        tables = self.tables | single
        # An external set that no table names gets the first table again.
        unnamed = [name for name in self.external if name not in {table.test for table in tables.values()}]
        first = [table for table in tables.values() if table.test == "test"][:1]
        return tables | {
            name: table.model_copy(update={"test": name, "published": []})
            for name in unnamed
            for table in first
        }
