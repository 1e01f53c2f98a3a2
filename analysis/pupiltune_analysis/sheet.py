"""A table as plain text cells. The terminal, the page, Markdown and LaTeX each draw it in their own way."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from pupiltune_analysis.wording import NONE


class Strong(str):
    """A cell to be set in bold."""


@dataclass(frozen=True)
class Sheet:
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    """So many columns hold words and align left; the rest hold numbers."""
    notes: list[str] = field(default_factory=list)
    records: list[dict[str, Any]] = field(default_factory=list)
    """The same content as unrounded numbers, for CSV."""

    def without_empty_columns(self) -> Self:
        filled = [any(row[index] not in ("", NONE) for row in self.rows) for index in range(len(self.header))]
        return self._keeping([index for index, holds in enumerate(filled) if holds or index == 0])

    def without(self, *titles: str) -> Self:
        return self._keeping([index for index, title in enumerate(self.header) if title not in titles])

    def _keeping(self, columns: list[int]) -> Self:
        header, *rows = ([row[index] for index in columns] for row in [self.header, *self.rows])
        words = sum(index < self.text_columns for index in columns)
        return replace(self, header=header, rows=rows, text_columns=words)
