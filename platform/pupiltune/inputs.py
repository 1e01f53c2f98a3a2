"""Puts together the settings of a command: defaults, then dataset.yaml, the file, and the overrides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pupiltune.console import say
from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides, parse_overrides, read_source, with_base, with_overrides
from pupiltune_spaces.places import Place, resolved
from pupiltune_spaces.study import Study
from pupiltune_spaces.tasks import TaskName
from pupiltune_spaces.validation import validated
from pupiltune_trainables.data.defaults import with_dataset_yaml

# What the network takes and gives, and how a folder's labels and names are to be read.
FITTING_KEYS = {"task", "unknown", "halves", "size", "fit", "resize"}
READING_KEYS = {
    "classes",
    "mapping",
    "ignore",
    "order",
    "threshold",
    "crop",
    "group",
    "volume",
    "tags",
    "attribute",
    "empty",
}


def load_study(
    source: str | Place, data: str | Place | None, overrides: Overrides, base: Mapping[str, Any] | None = None
) -> Study:
    values = parse_overrides(overrides)
    content = with_base(read_source(source), base) if base else read_source(source)
    if data and isinstance(keys := content.get("data") or {}, dict):
        content["data"] = moved_to(keys, data)
    # The task decides which keys each method has, so the overrides need it.
    if isinstance(keys := content.get("data"), dict) and (
        task := values.get("data.task") or with_dataset_yaml(keys).get("task")
    ):
        keys["task"] = task
    return _completed(with_overrides(content, values), str(source))


def moved_to(keys: Mapping[str, Any], folder: str | Place) -> dict[str, Any]:
    """`data` keys for `folder`. If they were written for another, its own dataset.yaml says how it is read."""
    path = str(resolved(folder))
    if keys.get("path") in (None, path):
        return {**keys, "path": path}
    own = {key: value for key, value in with_dataset_yaml({"path": path}).items() if key in READING_KEYS}
    if replaced := [key for key, value in own.items() if keys.get(key) not in (None, value)]:
        say(f"Taken from {path}/dataset.yaml, in place of the config's: data.{', data.'.join(replaced)}.")
    return (
        {key: value for key, value in keys.items() if value is not None or key == "labeled"}
        | own
        | {"path": path}
    )


def load_data_settings(data: Mapping[str, Any], overrides: Overrides = ()) -> DataSettings:
    return _completed(with_overrides({"data": dict(data)}, parse_overrides(overrides)), "The settings").data


def load_label_settings(labels: Path, task: TaskName, overrides: Overrides) -> DataSettings:
    """Labels usually lie in DATA/test/labels, below the dataset.yaml that says how they are read."""
    home = next((up for up in [labels, *labels.parents][:3] if (up / "dataset.yaml").is_file()), labels)
    own = with_dataset_yaml({"path": str(home), "task": task})
    keys = {key: value for key, value in own.items() if key in READING_KEYS | FITTING_KEYS}
    return load_data_settings(keys | {"path": str(labels)}, overrides)


def _completed(content: dict[str, Any], source: str) -> Study:
    if isinstance(keys := content.get("data") or {}, dict):
        content["data"] = with_dataset_yaml(keys)
    study = validated(Study, content, source)
    if not study.data.all_sources:
        raise InputError("No data folder is given. Add --data DIR, or set data.path.")
    return study
