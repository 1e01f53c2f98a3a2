"""A table as plain text cells. The terminal, the page, Markdown and LaTeX each draw it in their own way."""

from dataclasses import dataclass, field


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

    def without_empty_columns(self, empty: str) -> "Sheet":
        keep = [
            index
            for index in range(len(self.header))
            if index == 0 or any(row[index] not in ("", empty) for row in self.rows)
        ]
        header, *rows = ([row[index] for index in keep] for row in [self.header, *self.rows])
        return Sheet(self.caption, header, rows, sum(i < self.text_columns for i in keep), self.notes)
