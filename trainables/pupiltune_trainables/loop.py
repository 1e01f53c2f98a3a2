"""The one loop: steps, validation and checkpoints."""

import math
import time
from collections.abc import Generator
from typing import Any

import torch

from pupiltune_analysis.scores import macro_dice, write_scores
from pupiltune_trainables import ranks
from pupiltune_trainables.data.feed import Feed
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import HeldOut, Job
from pupiltune_trainables.methods.base import Method, method_class
from pupiltune_trainables.run_folder import RunRecord, Validation
from pupiltune_trainables.scoring import Scorer
from pupiltune_trainables.tasks.segmentation import Segmentation
from pupiltune_trainables.weights import load_checkpoint, save_checkpoint, save_weights

# Looking at the loss makes the host wait for a GPU, so it is not done at every step.
_STEPS_BETWEEN_CHECKS = 10
_SECONDS_BETWEEN_RECORDS = 1.0


class DivergedError(ArithmeticError):
    pass


def build_method(job: Job, hardware: Hardware) -> Method:
    feed = Feed(job.config, job.dataset, job.selection(), hardware.device)
    task = Segmentation(job.config, len(job.dataset.classes))
    return method_class(job.config)(job.config, task, feed, hardware)


class Loop:
    """Every worker of a run goes through it in step, and the first one writes the run's folder."""

    def __init__(self, job: Job, hardware: Hardware) -> None:
        self.job, self.train, self.writes = job, job.config.train, ranks.rank() == 0
        self.recorded_at = self.saved_at = time.monotonic()
        self.method = build_method(job, hardware)
        self.scorer = Scorer(self.method.model, job.dataset.classes, job.config, hardware)
        self.val = HeldOut(job.dataset, job.selection().val)
        start = {"step": 0, "history": [], "loss_sum": 0.0}
        progress: dict[str, Any] = load_checkpoint(self.method, job.folder.checkpoint_file) or start
        self.loss_sum = torch.tensor(progress["loss_sum"], device=hardware.device)
        devices = self.train.workers * (self.train.gpus if hardware.device.type == "cuda" else 1)
        self.record = RunRecord.model_validate(
            dict(job.folder.record()) | progress | {"hardware": str(hardware), "devices": devices}
        )

    def run(self) -> Generator[Validation, None, None]:
        """Yields each validation before the last, resumed ones too. Closing it stops the run there."""
        record, validation_steps = self.record, self.train.validation_steps
        yield from list(record.history)
        while record.step < self.train.steps:
            self.loss_sum += self.method.step(record.step)
            record.step += 1
            validates = record.step in validation_steps
            if (validates or record.step % _STEPS_BETWEEN_CHECKS == 0) and not math.isfinite(self.loss_sum):
                raise DivergedError(
                    f"the loss was no longer finite by step {record.step}. Lower optimizer.lr."
                )
            if validates:
                self._validate()
            if record.step < self.train.steps:
                self._save_progress(at_once=validates)
                if validates:
                    yield record.history[-1]
        if self.writes:
            save_weights(self.method.model, self.job.dataset.classes, self.job.folder.weights_file)
            self._write_record()
            self.job.folder.end("complete")

    def _validate(self) -> None:
        record, is_last = self.record, self.record.step == self.train.steps
        scores = self.scorer.scores("val", self.val, distances=is_last)
        steps = record.step - (record.history[-1].step if record.history else 0)
        dice = macro_dice(scores, per_volume=self.job.config.data.volume is not None)
        record.history.append(Validation(step=record.step, loss=float(self.loss_sum) / steps, val_dice=dice))
        self.loss_sum.zero_()
        if is_last and self.writes:
            write_scores(scores, self.job.folder.scores_file)

    def _save_progress(self, *, at_once: bool) -> None:
        if not self.writes:
            return
        if time.monotonic() - self.saved_at >= self.train.checkpoint_seconds:
            progress = self.record.model_dump(include={"step", "history"}) | {
                "loss_sum": float(self.loss_sum)
            }
            save_checkpoint(self.method, progress, self.job.folder.checkpoint_file)
            self.saved_at = time.monotonic()
        if at_once or time.monotonic() - self.recorded_at >= _SECONDS_BETWEEN_RECORDS:
            self._write_record()

    def _write_record(self) -> None:
        now = time.monotonic()
        self.record.seconds += now - self.recorded_at
        self.recorded_at = now
        self.record.write(self.job.folder.record_file)
