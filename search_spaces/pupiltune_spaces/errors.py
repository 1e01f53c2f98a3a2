"""The errors that users are meant to see."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A mistake in a file, key or value. The message names it, the rule and the mend."""


class TrainingError(RuntimeError):
    """Training could not give a result. The message gives the cause."""


class StorageError(OSError):
    """A study's folder or bucket cannot be reached, which is no fault of a run's."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them all."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."
