"""The one loop: steps, validation and checkpoints."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import torch

from pupiltune_analysis.scores import by_class, headline, write_scores
from pupiltune_trainables import ranks
from pupiltune_trainables.curves import Plotter
from pupiltune_trainables.data.feed import Feed
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import HeldOut, Job
from pupiltune_trainables.methods.base import Method, method_class
from pupiltune_trainables.run_folder import Point, RunRecord, Validation
from pupiltune_trainables.saver import Saver
from pupiltune_trainables.scoring import Scorer
from pupiltune_trainables.tasks import task_of
from pupiltune_trainables.weights import checkpoint_of, load_checkpoint, save_weights

# Looking at the loss, or asking the other workers, makes the host wait for a GPU.
_GPU_STEPS_BETWEEN_CHECKS = 10


class DivergedError(ArithmeticError):
    pass


def build_method(job: Job, hardware: Hardware) -> Method:
    feed = Feed(job.config, job.dataset, job.selection(), hardware.device)
    task = task_of(job.config, job.dataset.classes, job)
    return method_class(job.config)(job.config, task, feed, hardware)


class Loop:
    """Every worker of a run goes through it in step, and the first one writes the run's folder."""

    def __init__(self, job: Job, hardware: Hardware) -> None:
        self.job, self.train, self.writes = job, job.config.train, ranks.rank() == 0
        self.saver = Saver(job.folder, self.train.checkpoint_seconds)
        self.method = build_method(job, hardware)
        self.scorer = Scorer(self.method.model, self.method.task, hardware)
        self.val = HeldOut(job.dataset, job.selection().val)
        start: dict[str, Any] = {"step": 0, "history": [], "loss_sum": 0.0, "curves": []}
        progress = start | load_checkpoint(self.method, job.folder.checkpoint_file)
        self.loss_sum = torch.tensor(progress["loss_sum"], device=hardware.device)
        self.check_every = _GPU_STEPS_BETWEEN_CHECKS if hardware.is_gpu else 1
        devices = self.train.workers * (self.train.gpus if hardware.is_gpu else 1)
        self.record = RunRecord.model_validate(
            dict(job.folder.record()) | progress | {"hardware": str(hardware), "devices": devices}
        )
        points = [Point(**point) for point in progress["curves"]]
        self.plotter = Plotter(points, self.record.step, self.train.steps)

    def run(self, should_stop: Callable[[], bool]) -> Generator[Validation, None, None]:
        """Yields each validation before the last, resumed ones too. Closing it stops the run there.

        Once `should_stop` says so, it leaves a checkpoint and returns early.
        """
        record, validation_steps = self.record, self.train.validation_steps
        yield from list(record.history)
        with self.saver:
            while record.step < self.train.steps:
                if record.step % self.check_every == 0 and any(ranks.gathered([should_stop()])):
                    self._save(at_once=True, checkpoint=True)
                    return
                validates = record.step + 1 in validation_steps
                self._step(checked=validates)
                if validates:
                    self._validate()
                if record.step < self.train.steps:
                    self._save(at_once=validates, checkpoint=self.saver.checkpoint_is_due)
                    if validates:
                        yield record.history[-1]
            self._save(at_once=True, checkpoint=False)
        if self.writes:
            save_weights(self.method.model, self.job.dataset.classes, self.job.folder.weights_file)
            if generated := self.method.generated():
                self.job.folder.write_generated(generated)
            self.job.folder.end("complete")

    def _step(self, *, checked: bool) -> None:
        record = self.record
        self.loss_sum += (loss := self.method.step(record.step))
        record.step += 1
        if (checked or record.step % self.check_every == 0) and not math.isfinite(self.loss_sum):
            raise DivergedError(f"the loss was no longer finite by step {record.step}. Lower optimizer.lr.")
        self.plotter.add_step(record.step, loss, self.method.readings)

    def _validate(self) -> None:
        record, is_last, began = self.record, self.record.step == self.train.steps, time.monotonic()
        scores = self.scorer.scores("val", self.val, quick=not is_last)
        steps = record.step - (record.history[-1].step if record.history else 0)
        per_volume = self.job.config.data.volume is not None
        score = headline(scores, per_volume=per_volume)
        record.history.append(Validation(step=record.step, loss=float(self.loss_sum) / steps, score=score))
        self.loss_sum.zero_()
        if self.writes:
            self.job.folder.write_preview(self.scorer.samples(self.val, scores))
            if is_last:
                write_scores(scores, self.job.folder.scores_file)
        if is_last:
            self.scorer = replace(self.scorer, validation=scores)
        values = {
            record.class_curve(name): value for name, value in by_class(scores, per_volume=per_volume).items()
        }
        self.plotter.add_validation(record.step, values, seconds=time.monotonic() - began)

    def _save(self, *, at_once: bool, checkpoint: bool) -> None:
        if self.writes:
            content = self._checkpoint() if checkpoint else None
            self.saver.save(self.record, self.plotter.points, content, at_once=at_once)

    def _checkpoint(self) -> memoryview:
        progress = self.record.model_dump(include={"step", "history"}) | {
            "loss_sum": float(self.loss_sum),
            "curves": [point.model_dump() for point in self.plotter.points],
        }
        return checkpoint_of(self.method, progress)
