"""The terminal, which prints users' text as it is."""

from rich.console import Console

console = Console(markup=False, highlight=False, emoji=False)


def say(*lines: str) -> None:
    for line in lines:
        console.print(line, soft_wrap=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
