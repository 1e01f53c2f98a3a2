"""Turns pydantic's findings into messages that name the key, the value, the rule and the mend."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pupiltune_spaces.errors import InputError, suggest

Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], content: Mapping[str, Any], source: str) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for finding in error.errors():
            key = _key(finding, content)
            # A union reports once for each form that it takes; a broken bound says the most.
            if key not in problems or not finding["type"].endswith(("_type", "_parsing", "missing")):
                problems[key] = _explain(finding, key)
        raise InputError("\n  ".join([f"{source} cannot be used:", *problems.values()])) from None


def _key(finding: ErrorDetails, content: Any) -> str:
    """The finding's place in the user's own keys, without pydantic's names for union members."""
    parts = []
    for part in finding["loc"]:
        if (isinstance(content, Mapping) and part in content) or (
            isinstance(content, list) and isinstance(part, int) and part < len(content)
        ):
            parts.append(str(part))
            content = content[part]  # type: ignore[index]
    return ".".join(parts)


def _explain(finding: ErrorDetails, key: str) -> str:
    if finding["type"] == "unknown_key":
        word, known = finding["ctx"]["word"], finding["ctx"]["known"]
        prefix = f"{key}." if key else ""
        return f"{prefix}{word} is not a key. {suggest(prefix + word, [prefix + name for name in known])}"
    if finding["type"] == "missing":
        return f"{key} needs the key {finding['loc'][-1]}. Add it."
    rule = finding["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    rule += "" if rule.endswith((".", "?")) else "."
    if not key:
        return rule
    if isinstance(finding["input"], Mapping):
        return f"{key}: {rule}"
    return f"{key} is {finding['input']!r:.80}: {rule}"
