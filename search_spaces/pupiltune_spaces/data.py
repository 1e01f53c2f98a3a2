"""The `data` keys."""

import re
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from pupiltune_spaces.errors import suggest
from pupiltune_spaces.places import PlaceSetting
from pupiltune_spaces.settings import Settings
from pupiltune_spaces.tasks import TaskName

ReadyMapping = Literal[
    "cataract-1k", "cataract-1k-instruments", "cadis-instruments", "catinstseg-instruments"
]
MOST_CLASSES = 255  # ids are bytes, and the last one marks ignored pixels
LONGEST_SIDE = 4096
_CAPTURE = r"Put the part to keep in parentheses, as in '(case\d+)_'"
_ONLY_FOR = {"unknown": "detection", "split_rule": "detection", "halves": "classification"}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_text(value: Any) -> Any:
    return str(value) if _is_number(value) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _is_label_value(text: Any) -> bool:
    return bool(re.fullmatch(r"\d+|#[0-9a-fA-F]{6}", str(text)))


def _as_colour(value: Any) -> Any:
    """`[255, 0, 0]` and `255,0,0` are `#ff0000`."""
    parts = re.fullmatch(r"[\[(]?(\d+), *(\d+), *(\d+)[\])]?", str(value))
    if parts and all(int(part) < 256 for part in parts.groups()):
        return "#" + bytes(map(int, parts.groups())).hex()
    return value


def _as_table(value: Any, *, either_way: bool) -> Any:
    """`{label value: class name}`, with `either_way` also from `{iris: 1}` or `{iris: [255, 0, 0]}`."""
    if not isinstance(value, dict):
        return value
    table: dict[str, str] = {}
    for key, name in ((_as_colour(key), _as_colour(name)) for key, name in value.items()):
        if either_way and _is_label_value(name) and not _is_label_value(key):
            key, name = name, str(key)
        if not isinstance(name, str) or _is_label_value(name):
            raise ValueError(
                f"`{key}: {name}` names no class. Write pairs such as `1: iris` or `'#ff0000': iris`, "
                "with colours in quotes"
            )
        if str(key) in table:
            raise ValueError(f"{key} is given two classes, {table[str(key)]} and {name}. Keep one")
        table[str(key)] = name
    return table


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression ({error}). {_CAPTURE}") from None


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]


class _DataKeys(Settings):
    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        return {key: value for key, value in keys.items() if value is not None}


class Crop(_DataKeys):
    """Pixels cut from each edge of the upright image and of its label."""

    left: NonNegativeInt = 0
    top: NonNegativeInt = 0
    right: NonNegativeInt = 0
    bottom: NonNegativeInt = 0


class Source(_DataKeys):
    """One folder, and how to read it."""

    path: PlaceSetting | None = None
    name: Text | None = None
    manifest: Texts | None = None
    label_folder: Text | None = None
    attribute: Text | None = None
    classes: list[Text] | dict[str, str] | None = None
    mapping: ReadyMapping | dict[str, str] | None = None
    ignore: Texts | None = None
    order: Texts | None = None
    threshold: PositiveInt | None = None
    empty: Literal["background", "unlabeled"] | None = None
    missing: Literal["error", "skip"] = "error"
    group: str | None = None
    own_groups: bool = False
    volume: str | None = None
    tags: dict[str, Text] | None = None
    split: Literal["train", "val", "test", "unlabeled"] | None = None
    crop: Crop | None = None
    weight: PositiveFloat = 1.0

    @field_validator("classes", mode="before")
    @classmethod
    def _read_classes(cls, classes: Any) -> Any:
        if not isinstance(classes, list | tuple | dict) or not classes:
            raise ValueError(f"{classes!r} names no classes. Write names in id order: [background, pupil]")
        if not isinstance(classes, dict):
            names = [str(name).casefold() for name in classes]
            if len(names) > MOST_CLASSES:
                raise ValueError(
                    f"{classes!r:.60} holds over {MOST_CLASSES} names. Merge some with a mapping"
                )
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(
                    f"{repeated[0]} is listed twice. To merge ids, write a mapping: {{1: tool, 2: tool}}"
                )
        return _as_table(classes, either_way=True)

    @field_validator("mapping", mode="before")
    @classmethod
    def _read_mapping(cls, mapping: Any) -> Any:
        if isinstance(mapping, str) and mapping not in get_args(ReadyMapping):
            raise ValueError(f"{mapping} is not a ready mapping. {suggest(mapping, get_args(ReadyMapping))}")
        return _as_table(mapping, either_way=False)

    @field_validator("group", "volume")
    @classmethod
    def _check_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None and not _compiled(pattern).groups:
            raise ValueError(f"'{pattern}' captures nothing. {_CAPTURE}")
        return pattern

    @field_validator("tags")
    @classmethod
    def _check_tags(cls, tags: dict[str, str] | None) -> dict[str, str] | None:
        for pattern in (tags or {}).values():
            _compiled(pattern)
        return tags


class DataSettings(Source):
    """The main folder's keys, and those that hold for the whole study."""

    task: TaskName = "segmentation"
    unknown: Texts | None = None
    halves: bool = False
    sources: list[Source] | None = None
    size: PositiveInt | tuple[PositiveInt, PositiveInt] = 256
    fit: Literal["stretch", "pad"] = "stretch"
    resize: Literal["area", "nearest"] = "area"
    video_seconds: PositiveFloat = 5.0
    video_sharpness: Annotated[float, Field(ge=0, lt=1)] = 0.5
    resplit: bool = False
    split_rule: Literal["slit-lamp"] | None = None
    scored_only: bool = False
    """Set for the data of `evaluate` and for external test sets, which need not be fit to train on."""
    split_seed: NonNegativeInt = 0
    labeled: PositiveInt | list[Text] | None = None
    unlabeled: NonNegativeInt | None = None
    folds: PositiveInt | None = None
    fold: NonNegativeInt = 0

    @field_validator("labeled", mode="before")
    @classmethod
    def _read_labeled(cls, labeled: Any) -> Any:
        if isinstance(labeled, str) and re.fullmatch(r"[1-9]\d*", labeled):
            raise ValueError(
                f"'{labeled}' may be a count or a group. Write {labeled} without quotes, or [{labeled}] for the group"
            )
        if isinstance(labeled, str):
            return [labeled]  # also `038`, which is a patient and not 38 frames
        if not labeled or isinstance(labeled, bool) or (_is_number(labeled) and labeled < 1):
            raise ValueError(
                f"{labeled} labels no frames. Give a count of at least 1, a list of groups, or null for all"
            )
        return labeled

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if max(self.shape) > LONGEST_SIDE:
            raise ValueError(f"data.size={self.size} is over the limit of {LONGEST_SIDE} pixels. Lower it")
        if self.folds == 1:
            raise ValueError("data.folds=1 leaves nothing to train on. Give 2 or more, or null")
        if self.fold >= (self.folds or 1):
            raise ValueError(
                f"data.fold={self.fold} needs data.folds of at least {self.fold + 1}: folds count from 0"
            )
        if any(source.path is None for source in self.sources or []):
            raise ValueError("an entry of data.sources names no folder. Give each one a `path`")
        if self.split_rule and self.folds:
            raise ValueError("data.split_rule and data.folds each split the data. Set one of them to null")
        return self

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        for key, task in _ONLY_FOR.items():
            if getattr(self, key) and self.task != task:
                raise ValueError(
                    f"data.{key} is for {task}, and not {self.task}. Set data.task={task}, or remove it"
                )
        sources: list[Source] = [self, *(self.sources or [])]
        for source in sources:
            if self.task == "segmentation" and isinstance(source.classes, list) and len(source.classes) < 2:
                raise ValueError(
                    f"data.classes={source.classes} must hold 2 names or more. Start with the background: "
                    "[background, pupil]"
                )
            if self.task != "segmentation" and isinstance(source.mapping, str):
                raise ValueError(
                    f"data.mapping={source.mapping} is for segmentation. Write one: {{TITLE: CLASS}}"
                )
        return self

    @property
    def first_class(self) -> int:
        """The id of the first class that is not the background, which only segmentation has."""
        return int(self.task == "segmentation")

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width of the network's input."""
        return (self.size, self.size) if isinstance(self.size, int) else self.size

    @property
    def all_sources(self) -> list[Source]:
        """The main folder, if there is one, and then the others."""
        return [*([self] if self.path else []), *(self.sources or [])]
