"""Puts together the settings of a command: defaults, then dataset.yaml, the file, and the overrides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pupiltune.console import say
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides, read_source, with_base, with_overrides
from pupiltune_spaces.study import Study
from pupiltune_spaces.validation import validated
from pupiltune_trainables.data.dataset import Dataset, open_dataset, with_dataset_yaml


def load_study(
    source: str | Path, data: str | Path | None, overrides: Overrides, base: Path | None = None
) -> Study:
    values = parse_overrides(overrides) | ({"data.path": str(data)} if data else {})
    content = with_base(read_source(source), read_source(base)) if base else read_source(source)
    return _completed(with_overrides(content, values), str(source))


def load_data_settings(data: Mapping[str, Any], overrides: Overrides = ()) -> DataSettings:
    return _completed(with_overrides({"data": dict(data)}, parse_overrides(overrides)), "The settings").data


def _completed(content: dict[str, Any], source: str) -> Study:
    keys = content.get("data") or {}
    if isinstance(keys, dict) and isinstance(keys.get("path"), str):
        content["data"] = with_dataset_yaml(keys)
    study = validated(Study, content, source)
    if not study.data.all_sources:
        raise InputError("No data folder is given. Add --data DIR, or set data.path.")
    return study


class Datasets:
    """Opens the data of each run, once for all the runs that read it alike."""

    def __init__(self) -> None:
        self._opened: dict[str, Dataset] = {}
        self._said: set[str] = set()

    def __call__(self, settings: DataSettings) -> Dataset:
        key = settings.model_dump_json(exclude={"labeled", "unlabeled", "folds", "fold"})
        if key not in self._opened:
            self._opened[key] = dataset = open_dataset(settings, progress=True)
            say(*(note for note in dataset.notes if note not in self._said))
            self._said.update(dataset.notes)
        return self._opened[key]
