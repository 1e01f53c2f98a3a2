"""Dotted keys, such as `method.noise.type`, over nested settings."""

import copy
import re
from collections.abc import Mapping
from typing import Any

from pupiltune_spaces.errors import InputError

# Below these sections a dotted key is one name: it says which setting is searched or ablated.
_NAMING_KEY = re.compile(
    r"(search\.space|ablation(?:\.tables\.[^.]+)?\.(?:factors|set|reference))"
    r"\.(.+?)(?:\.(low|high|log|choices))?"
)


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


def short_name(key: str) -> str:
    """`lr` for `optimizer.lr`, and `optimizer` for `optimizer.name`."""
    return key.removesuffix(".name").split(".", 1)[-1]


def lookup(tree: Mapping[str, Any], key: str) -> Any:
    """Raises KeyError where the key does not exist."""
    value: Any = tree
    for name in key.split("."):
        if not isinstance(value, Mapping):
            raise KeyError(key)
        value = value[name]
    return value


def with_values(tree: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `tree` with the dotted keys set."""
    changed = copy.deepcopy(dict(tree))
    for key, value in values.items():
        if naming := _NAMING_KEY.fullmatch(key):
            *parents, last = naming[1].split(".") + [part for part in naming.group(2, 3) if part]
        else:
            *parents, last = key.split(".")
        section = changed
        for name in parents:
            if naming and isinstance(section.get(name), list):
                raise InputError(
                    f"{key} cannot be set, since {name} is a list of choices or ranges. Set all of it."
                )
            if not isinstance(section.get(name), dict):
                section[name] = {}
            section = section[name]
        section[last] = copy.deepcopy(value)
    return changed


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    before, after = flatten(old), flatten(new)
    return [
        f"{key} was {before.get(key)!r:.60}, and is now {after.get(key)!r:.60}"
        for key in before | after
        if before.get(key) != after.get(key)
    ]
