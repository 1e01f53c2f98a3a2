"""The `search` keys: which settings are searched, over what, and for how long."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from pupiltune_spaces.settings import Settings


class Range(Settings):
    """`choices`, or `low` to `high`. With `when`, it holds only while other keys have those values."""

    choices: list[Any] | None = Field(default=None, min_length=1)
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    when: dict[str, Any] = {}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.choices is not None:
            if self.low is not None or self.high is not None or self.log:
                raise ValueError("give either choices, or low and high, not both")
        elif self.low is None or self.high is None:
            raise ValueError("a range needs choices, or both low and high")
        elif self.low >= self.high:
            raise ValueError(f"low is {self.low} and high is {self.high}, but low must be less than high")
        elif self.log and self.low <= 0:
            raise ValueError(f"low is {self.low}, but a log range must start above 0. Raise low, or drop log")
        return self

    @property
    def extremes(self) -> list[Any]:
        return self.choices or [self.low, self.high]

    def clipped(self, value: Any) -> Any:
        is_ranged = self.choices is None and isinstance(value, int | float)
        return min(max(value, self.extremes[0]), self.extremes[1]) if is_ranged else value

    def __contains__(self, value: Any) -> bool:
        if self.choices is not None:
            return value in self.choices
        return isinstance(value, int | float) and self.extremes[0] <= value <= self.extremes[1]


def _as_ranges(given: Any) -> Any:
    """One range, several conditional ones, or a bare list of choices."""
    if not isinstance(given, list):
        return [given]
    is_ranges = given and all(isinstance(item, Mapping) and {"choices", "low"} & set(item) for item in given)
    return given if is_ranges else [{"choices": given}]


Space = dict[str, Annotated[list[Range], BeforeValidator(_as_ranges)]]


class SearchSettings(Settings):
    space: Space = {}
    first: list[dict[str, Any]] = []
    """Trials to run after the base config and before Optuna's own."""
    trials: PositiveInt | None = 40
    hours: float | None = Field(default=None, gt=0)
    fit_trials: PositiveInt | None = None
    """Lower `train.steps` until this many trials of each method, and the finalists, fit in the hours."""
    baseline: str | None = "supervised"
    top: PositiveInt = 3
    first_rung: float = Field(default=0.25, gt=0, le=1)
    reduction: int = Field(default=2, ge=2)
    seed: NonNegativeInt = Field(default=0, lt=2**31)

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if self.trials is None and self.hours is None:
            raise ValueError("a search needs a budget. Set search.trials or search.hours")
        if self.fit_trials and self.hours and "train.steps" in self.space:
            raise ValueError(
                "train.steps is both searched and fitted to the hours. Set search.fit_trials=null"
            )
        return self
