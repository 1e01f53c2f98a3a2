"""How busy a search keeps many GPUs, and what each trial costs the driver.

The GPUs are simulated, and the trials only wait and report made-up scores. All else is the real search.
"""

import argparse
import functools
import random
import time
from collections.abc import Generator
from pathlib import Path
from unittest import mock

import numpy as np

import pupiltune
from harness import workspace
from pupiltune.execution import layout, private_ray, tuning
from pupiltune.execution.assignment import Assignment
from pupiltune.execution.dispatch import Dispatcher
from pupiltune.execution.trial import Trial
from pupiltune_trainables.data.synthetic import write_videos
from pupiltune_trainables.run_folder import Validation


class TrialsHaveEnded(Exception):
    pass


def waiting_trial(seconds: float, journal: Path) -> type[Trial]:
    class Waiting(Trial):
        def validations(self, assignment: Assignment) -> Generator[Validation, None, None]:
            folder, steps = assignment.job.folder, sorted(assignment.job.config.train.validation_steps)
            record = folder.record()
            luck = random.Random(record.id)
            merit, pace = luck.random(), luck.uniform(0.75, 1.25)
            for step in steps:
                began = time.time()
                time.sleep(pace * seconds / len(steps))
                with journal.open("a") as file:
                    file.write(f"{began} {time.time()}\n")
                record.step = step
                record.history.append(Validation(step=step, loss=1, score=merit * step / steps[-1]))
                record.write(folder.record_file)
                if step < steps[-1]:
                    yield record.history[-1]
            folder.end("complete")

    return Waiting


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=64)
    parser.add_argument("--trials", type=int, default=1000, help="of the method and its baseline together")
    parser.add_argument("--seconds", type=float, default=30, help="of a trial that is not stopped early")
    options = parser.parse_args()
    starts: list[tuple[float, float]] = []
    take = Dispatcher.take

    @functools.wraps(take)
    def noting_take(dispatcher: Dispatcher) -> object:
        if request := take(dispatcher):
            if request.entry.stage != "search":
                raise TrialsHaveEnded
            starts.append((time.time(), time.process_time()))
        return request

    machine = layout.Node(cpus=options.gpus, gpus=options.gpus)
    with workspace() as folder:
        write_videos(folder / "data", videos={"train": 24, "val": 3, "test": 3}, frames=40, shape=(48, 64))
        with (
            mock.patch.object(layout, "this_machine", lambda: machine),
            mock.patch.object(private_ray, "this_machine", lambda: machine),
            mock.patch.object(tuning, "Trial", waiting_trial(options.seconds, folder / "journal")),
            mock.patch.object(Dispatcher, "take", noting_take),
            mock.patch("pupiltune.live.say"),
        ):
            values = {"model.pretrained": False, "data.size": 64, "data.labeled": 100, "train.steps": 1000}
            began = time.time()
            try:
                pupiltune.search(
                    "mean-teacher",
                    data=folder / "data",
                    out=folder / "out",
                    overrides=values | {"search.trials": options.trials // 2},
                )
            except TrialsHaveEnded:
                report(np.loadtxt(folder / "journal"), np.array(starts), began, options.gpus)


def report(waits: np.ndarray, starts: np.ndarray, began: float, gpus: int) -> None:
    def busy(start: float, end: float) -> str:
        share = np.diff(waits.clip(start, end)).sum() / gpus / (end - start)
        return f"{share:.1%} of {end - start:.0f} s"

    at_once = [((waits[:, 0] <= moment) & (moment < waits[:, 1])).sum() for moment in np.sort(waits[:, 0])]
    filled = np.sort(waits[:, 0])[np.argmax(at_once)]
    print(f"Most slots in use at once: {max(at_once)}")
    print(f"Slots busy from when all have started until the last trial does: {busy(filled, starts[-1, 0])}")
    print(f"Slots busy from the command's start until the last trial ends: {busy(began, waits.max())}")
    for first in range(0, len(starts) - 99, 100):
        hundred = starts[first : first + 100, 1]
        print(
            f"Trials {first + 1} to {first + 100}: {1000 * np.diff(hundred).mean():.1f} ms of the driver's CPU each"
        )


if __name__ == "__main__":
    main()
