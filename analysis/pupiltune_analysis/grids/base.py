"""What tables, tests and figures may ask of any task's scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from pupiltune_analysis.metrics import MACRO, VOCABULARIES, Vocabulary
from pupiltune_analysis.significance import SideTests, Term
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import HEADLINES, TaskName


def mean_present(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of what is not NaN; NaN, with no warning, where nothing is."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.where(present, values, 0).sum(axis) / present.sum(axis)


@dataclass(frozen=True)
class Contrast:
    """One score of two configs, ready to be tested."""

    a: Term
    b: Term
    groups: int
    """How many bear on the score."""
    group_df: float
    units: int
    side_tests: SideTests = field(default_factory=SideTests)
    slack: float = 0.0
    """Variance to add to the groups' part."""


@dataclass(frozen=True)
class Grid(ABC):
    """A unit is an image, or a volume when slices are pooled. `name` is always a class's, or MACRO."""

    task: ClassVar[TaskName]
    unit: str
    seeds: list[int | None]
    groups: list[str | None]
    names: list[str]
    """With `groups`, one entry per unit, sorted."""
    classes: list[str]

    @property
    def words(self) -> Vocabulary:
        return VOCABULARIES[self.task]

    @property
    def headline(self) -> np.ndarray:
        """The score that ranks, for each seed that has one."""
        return self.by_seed(HEADLINES[self.task].key, MACRO)

    @property
    def listed_classes(self) -> list[str]:
        """Those whose scores say more than MACRO's."""
        return self.classes

    @cached_property
    def group_index(self) -> np.ndarray:
        """Each unit's group, as a number from 0."""
        numbers = {group: number for number, group in enumerate(dict.fromkeys(self.groups))}
        return np.array([numbers[group] for group in self.groups], int)

    def by_seed(self, metric: str, name: str | None) -> np.ndarray:
        """The score of each seed that has one."""
        values = self._by_seed(metric, name) if name is MACRO or name in self.classes else np.empty(0)
        return values[~np.isnan(values)]

    def check_defined(self) -> None:
        if not self.headline.size:
            raise InputError(f"{HEADLINES[self.task].title} is undefined: {self.words.undefined}")

    def interval(self, metric: str, name: str | None) -> tuple[float, float] | None:
        """The 95 % interval of the mean over seeds, for tasks that report one."""
        return None

    def count(self, what: str, name: str | None) -> float:
        """How many things are `labeled`, `missed` or `false`, as the mean over seeds; for tasks with COUNTS."""
        raise NotImplementedError

    @property
    def notes(self) -> list[str]:
        """What a reader must know of how these scores came about."""
        return []

    def has_labels_of(self, other: Self) -> bool:
        """False if the two differ in more than `labels` tells."""
        return True

    @abstractmethod
    def _by_seed(self, metric: str, name: str | None) -> np.ndarray:
        """NaN where a seed has no score."""

    @property
    @abstractmethod
    def scored(self) -> np.ndarray:
        """(seeds, units): whether there is any row."""

    @abstractmethod
    def labels(self, name: str) -> np.ndarray:
        """(seeds, units): what the label says of a class. Sets that are compared must agree in it."""

    @abstractmethod
    def by_unit(self) -> np.ndarray:
        """(seeds, units): a score that ranks single images, NaN where there is none."""

    @abstractmethod
    def with_seeds(self, seeds: list[int | None]) -> Self: ...

    @abstractmethod
    def contrast(self, other: Self, metric: str, name: str | None) -> Contrast | None:
        """Both have the same units, all scored. None where either lacks the score."""
