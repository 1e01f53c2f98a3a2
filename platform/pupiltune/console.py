"""The terminal, which prints users' text as it is."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console

from pupiltune_spaces.keys import short_name

console = Console(markup=False, highlight=False, emoji=False)


def say(*lines: str) -> None:
    for line in lines:
        console.print(line, soft_wrap=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def describe(values: Mapping[str, Any]) -> str:
    def short(value: Any) -> str:
        return f"{value:.3g}" if isinstance(value, float) else str(value)

    return " ".join(f"{short_name(key)}={short(value)}" for key, value in values.items())
