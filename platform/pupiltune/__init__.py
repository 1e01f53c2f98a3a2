"""Search, ablate and train semi-supervised models. Each command is the function of the same name."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pupiltune.commands.ablate import ablate as ablate
    from pupiltune.commands.compare import compare as compare
    from pupiltune.commands.dashboard import dashboard as dashboard
    from pupiltune.commands.data_check import data_check as data_check
    from pupiltune.commands.demo import demo as demo
    from pupiltune.commands.evaluate import evaluate as evaluate
    from pupiltune.commands.export import export as export
    from pupiltune.commands.fetch import fetch as fetch
    from pupiltune.commands.load import load as load
    from pupiltune.commands.predict import predict as predict
    from pupiltune.commands.presets import presets as presets
    from pupiltune.commands.report import report as report
    from pupiltune.commands.review_read import review_read as review_read
    from pupiltune.commands.review_write import review_write as review_write
    from pupiltune.commands.score import score as score
    from pupiltune.commands.search import search as search
    from pupiltune.commands.status import status as status
    from pupiltune.commands.suggest import suggest as suggest
    from pupiltune.commands.train import train as train
    from pupiltune_spaces.errors import InputError as InputError
    from pupiltune_spaces.errors import TrainingError as TrainingError
    from pupiltune_spaces.methods import MethodSettings as MethodSettings
    from pupiltune_trainables.methods.base import Method as Method

_COMMANDS = (
    "ablate",
    "compare",
    "dashboard",
    "data_check",
    "demo",
    "evaluate",
    "export",
    "fetch",
    "load",
    "predict",
    "presets",
    "report",
    "review_read",
    "review_write",
    "score",
    "search",
    "status",
    "suggest",
    "train",
)
# Imported on first use: torch and Ray take seconds, and most commands need neither.
_HOMES = {name: f"pupiltune.commands.{name}" for name in _COMMANDS} | {
    "InputError": "pupiltune_spaces.errors",
    "TrainingError": "pupiltune_spaces.errors",
    "MethodSettings": "pupiltune_spaces.methods",
    "Method": "pupiltune_trainables.methods.base",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pupiltune' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
