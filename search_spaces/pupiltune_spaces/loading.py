"""From a file or preset, and `key=value` overrides, to the content of a study."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pupiltune_spaces.config import Config, applies_to, method_of, overridden, task_in
from pupiltune_spaces.errors import InputError, suggest
from pupiltune_spaces.files import parse_yaml, read_yaml
from pupiltune_spaces.keys import flatten, with_values
from pupiltune_spaces.places import Place, locate, resolved
from pupiltune_spaces.presets import preset_paths

Overrides = Mapping[str, Any] | Iterable[str]

# Taken as typed: YAML would read a regular expression such as [a-z]+ as a list.
_TEXT_KEYS = (".path", ".start_from", ".group", ".volume")
# Setting one of these to null takes a range, a factor or a table out of the study.
_REMOVABLE = re.compile(r"(search\.space|ablation\.factors|ablation\.tables(?=\.[^.]+$))\.(.+)")


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    if isinstance(overrides, Mapping):
        return dict(overrides)
    values = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not (key and equals):
            raise InputError(f"{override!r} is not a setting. Write key=value, such as train.steps=300.")
        is_text = key.endswith(_TEXT_KEYS) and text != "null"
        values[key] = text if is_text else parse_yaml(text, f"The value of {key}")
    return values


def read_source(source: str | Place) -> dict[str, Any]:
    """A settings file or a preset, with its paths made absolute."""
    presets = preset_paths()
    path = file if (file := locate(source)).is_file() else presets.get(str(source))
    if path is None:
        raise InputError(f"{source} is neither a file nor a preset. {suggest(str(source), presets)}")
    content = read_yaml(path)
    dotted = {key: content.pop(key) for key in list(content) if "." in str(key)}
    return anchored(with_values(content, dotted), path.parent)


def anchored(content: dict[str, Any], folder: Place) -> dict[str, Any]:
    """Resolves paths from `folder`, and copies a saved albumentations pipeline in, so a config is whole."""
    values: dict[str, Any] = {}
    for key, value in flatten(content).items():
        if key == "data.sources" and isinstance(value, list):
            sources = [{"path": source} if isinstance(source, str) else source for source in value]
            values[key] = [anchored({"data": source}, folder)["data"] for source in sources]
        if not isinstance(value, str | Place):
            continue
        if key in ("data.path", "model.start_from") or (
            key.startswith("ablation.external.") and key.endswith(".path")
        ):
            values[key] = str(_resolved(value, folder))
        elif key == "augment.albumentations":
            saved = _resolved(value, folder)
            if not saved.is_file() or "transform" not in (pipeline := read_yaml(saved)):
                raise InputError(f"{key} is {value!r}. Give a list of transforms, or a file from A.save.")
            values[key] = [pipeline["transform"]]
    return with_values(content, values)


def _resolved(path: str | Place, folder: Place) -> Place:
    return resolved(str(path).replace("\\", "/"), folder)


def with_base(content: dict[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """A study with another base config. It keeps its own seeds, folds and tables, and what `base` leaves unset."""
    values = {
        f"{section}.{name}": value
        for section in Config.model_fields
        if isinstance(base.get(section), dict)
        for name, value in base[section].items()
        if value is not None and f"{section}.{name}" not in ("train.seed", "data.fold")
    }
    return overridden(content, values)


def with_overrides(content: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Sets the values, and takes out of the search whatever they settle."""
    own_method, values = method_of(content), dict(values)
    removals = [found for key in values if values[key] is None and (found := _REMOVABLE.fullmatch(key))]
    for found in removals:
        del values[found[0]]
    content = anchored(overridden(content, values), Path.cwd())
    for found in removals:
        _remove(content, *found.groups())
    search = content.get("search")
    if not (isinstance(search, dict) and isinstance(search.get("space"), dict)):
        return content
    settled = {found[2] for found in removals if found[1] == "search.space"} | {
        key
        for key in search["space"]
        if (
            "method.name" in values
            and not applies_to(method_of(content), str(key), own_method, task_in(content))
        )
        or any(f"{key}.".startswith(f"{given}.") for given in values)
    }
    search["space"] = {key: ranges for key, ranges in search["space"].items() if key not in settled}
    if isinstance(points := search.get("first"), list) and all(isinstance(point, dict) for point in points):
        search["first"] = [
            {key: value for key, value in point.items() if key not in settled}
            for point in points
            if all(values.get(key, value) == value for key, value in point.items())
        ]
    return content


def _remove(content: dict[str, Any], section: str, name: str) -> None:
    outer, inner = section.split(".")
    listed = (content.get(outer) or {}).get(inner) or {}
    if name not in listed:
        raise InputError(f"{section} has no {name} to leave out. {suggest(name, listed)}")
    del listed[name]
