"""What the commands that use a trained model share."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from pupiltune.console import console
from pupiltune.execution.layout import local_layout
from pupiltune_spaces.config import Config
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.places import Place, locate
from pupiltune_trainables.run_folder import RunFolder

if TYPE_CHECKING:
    from pupiltune_trainables.inference.model import Model
    from pupiltune_trainables.inference.predicting import Report

HARDWARE_KEYS = ("train.device", "train.threads", "train.precision")
SCORING_KEYS = ("scoring.flips", "scoring.largest_region")
MODEL_KEYS = ("data.crop", *SCORING_KEYS)
LEARNT = ("labeled", "unlabeled")
SEEN = (*LEARNT, "val")
_THIS_MACHINE = {"train.workers": 1, "train.gpus": 1, "train.device": "auto", "train.threads": None}


def config_for_use(folder: RunFolder, values: Mapping[str, Any], allowed: tuple[str, ...]) -> Config:
    """The run's config, without what it says of the machine that trained it."""
    if fixed := [key for key in values if not any(f"{key}.".startswith(f"{one}.") for one in allowed)]:
        raise InputError(f"{fixed[0]} cannot be set for a trained model. These can: {', '.join(allowed)}.")
    config = folder.config()
    # bf16 is emulated, and slow, where the hardware lacks it.
    precision = {"train.precision": "auto"} if config.train.precision == "bf16" else {}
    return config.changed(_THIS_MACHINE | precision | dict(values))


def model_of(folder: RunFolder, config: Config) -> "Model":
    from pupiltune_trainables.inference.model import Model

    return Model.load(folder, config, local_layout(config.train).claim(config.train))


def content_hashes(run: RunFolder, roles: Sequence[str] = SEEN) -> np.ndarray:
    """Of the files that had one of these roles in the run."""
    return run.frames().filter(pc.field("role").isin(roles))["content"].to_numpy()


def on_disk(given: str | Place, role: str) -> Path:
    if not isinstance(path := locate(given), Path):
        raise InputError(f"{role} is {given}, but must lie on a disk. Copy to or from the bucket yourself.")
    return path.expanduser()


@contextmanager
def progress() -> Iterator["Report"]:
    title, speed = TextColumn("{task.description}", markup=False), TextColumn("{task.fields[rate]}")
    columns = (title, BarColumn(), MofNCompleteColumn(), speed, TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task("", rate="")

        def report(name: str, done: int, total: int) -> None:
            if name != bars.tasks[0].description:
                bars.reset(task, description=name)
            rate = f"{bars.tasks[0].speed:.1f} frames a second" if bars.tasks[0].speed else ""
            bars.update(task, completed=done, total=max(done, total), rate=rate)

        yield report
