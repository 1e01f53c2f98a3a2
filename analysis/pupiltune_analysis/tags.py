"""Splits a table of scores by its tags, such as lighting, site or the number of lesions."""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pupiltune_analysis.grids import Grid, grid_of
from pupiltune_analysis.score_schema import TAG

MOST_VALUES = 20
"""A column with more, such as an age or a case number, sorts images into no classes worth a table."""
_UNTAGGED = "(none)"


class Tag(NamedTuple):
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"

    @property
    def order(self) -> tuple[str, bool, int, str]:
        """Sorts 2 before 10, and untagged images last."""
        return self.name, self.value == _UNTAGGED, len(self.value) * self.value.isdigit(), self.value


def grids_by_tag(scores: pa.Table, *, per_volume: bool) -> dict[Tag, Grid]:
    """The scores of each value of each tag that tells some images from others."""
    grids = {
        Tag(name, value): grid_of(scores.filter(pc.equal(column, value)), per_volume=per_volume)
        for name, column in _columns(scores).items()
        if 1 < len(values := pc.unique(column)) <= MOST_VALUES
        for value in values.to_pylist()
    }
    return {tag: grids[tag] for tag in sorted(grids, key=lambda tag: tag.order)}


def tags_left_out(scores: pa.Table) -> list[str]:
    """A remark on each tag that has too many values."""
    return [
        f"The tag {name} is left out: it has {count:,} values, and at most {MOST_VALUES} are shown."
        for name, column in _columns(scores).items()
        if (count := len(pc.unique(column))) > MOST_VALUES
    ]


def _columns(scores: pa.Table) -> dict[str, pa.ChunkedArray]:
    names = [name for name in scores.column_names if name.startswith(TAG)]
    return {name.removeprefix(TAG): scores[name].cast(pa.string()).fill_null(_UNTAGGED) for name in names}
