"""A study: a base config, and what to search or ablate around it."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field, PositiveInt

from pupiltune_spaces.ablation import AblationSettings
from pupiltune_spaces.config import EXECUTION_KEYS, Config
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.settings import Settings
from pupiltune_spaces.space import SearchSettings

# A study chooses these itself, or needs them alike in all of its runs.
_FIXED_KEYS = {"format", "data.path", "data.fold", "data.folds", "train.seed"} | {
    f"train.{name}" for name in EXECUTION_KEYS
}
_SEARCHABLE_DATA_KEYS = [
    f"data.{name}"
    for name in (
        "size",
        "fit",
        "resize",
        "labeled",
        "unlabeled",
        "weight",
        "video_seconds",
        "video_sharpness",
    )
]


class StudySettings(Settings):
    seeds: PositiveInt = 3
    title: str | None = None
    note: str | None = None
    """A caveat for the summary and the report."""


class Study(Config):
    study: StudySettings = Field(default_factory=StudySettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    ablation: AblationSettings = Field(default_factory=AblationSettings)

    @property
    def base(self) -> Config:
        return self.changed({})

    @property
    def fresh_seeds(self) -> range:
        """Those of a search's finalists, which no trial has seen."""
        return range(self.train.seed + 1, self.train.seed + 1 + self.study.seeds)

    def search_bases(self) -> list[Config]:
        """The method, and the baseline that gets a search of its own."""
        names = dict.fromkeys([self.method.name, self.search.baseline or self.method.name])
        return [self.changed({"method.name": name}, "search.baseline") for name in names]

    def search_extremes(self) -> Iterator[Config]:
        """The base config at each end of each range, so that an impossible one shows before any trial."""
        yield from self.search_bases()
        yield from (self.changed({"train.seed": seed}) for seed in self.fresh_seeds)
        searched = list(self.search.space)
        for position, (key, ranges) in enumerate(self.search.space.items()):
            check_variable(key, "search.space")
            if key.split(".")[0] == "data" and key not in _SEARCHABLE_DATA_KEYS:
                raise InputError(
                    f"search.space: {key} cannot be searched, since trials must share their validation and test "
                    f"frames. Of the data keys, search only {', '.join(_SEARCHABLE_DATA_KEYS)}."
                )
            for option in ranges:
                if late := set(option.when) & set(searched[position:]):
                    raise InputError(f"search.space: {key} depends on {min(late)}. List that key before it.")
                for value in option.extremes:
                    yield self.changed(option.when | {key: value}, f"The range of {key} in search.space")
        for values in self.search.first:
            if unsearched := set(values) - set(searched):
                raise InputError(f"search.first sets {min(unsearched)}. Add that key to search.space too.")
            yield self.changed(values, "search.first")


def check_variable(key: Any, section: str) -> None:
    if key in _FIXED_KEYS:
        raise InputError(
            f"{section}: {key} cannot vary within a study. Set it once, outside {section}."
            + (" study.seeds sets the number of seeds." if key == "train.seed" else "")
        )
