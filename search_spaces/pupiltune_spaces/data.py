"""The `data` keys."""

from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from pupiltune_spaces.settings import Settings


class DataSettings(Settings):
    path: Path | None = None
    task: Literal["segmentation"] = "segmentation"
    size: PositiveInt | tuple[PositiveInt, PositiveInt] = 256
    classes: list[str] | dict[str, str] | None = None
    group: str | None = None
    volume: str | None = None
    labeled: PositiveInt | list[str] | None = None
    unlabeled: NonNegativeInt | None = None
    folds: PositiveInt | None = None
    fold: NonNegativeInt = 0

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of the network's input."""
        return (self.size, self.size) if isinstance(self.size, int) else self.size
