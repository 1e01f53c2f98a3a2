"""Scores a network on labelled frames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn

from pupiltune_analysis.results import Sample
from pupiltune_analysis.scores import by_image, read_scores, score_table
from pupiltune_spaces.config import Config
from pupiltune_trainables import ranks
from pupiltune_trainables.data.feed import as_input, on_device
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import HeldOut
from pupiltune_trainables.run_folder import RunFolder
from pupiltune_trainables.tasks import task_of
from pupiltune_trainables.tasks.base import Task
from pupiltune_trainables.weights import trained_network

_BATCH = 8


@dataclass(frozen=True)
class Scorer:
    network: nn.Module
    task: Task
    hardware: Hardware
    validation: pa.Table | None = None
    """The run's last validation scores. Without them, the frames that are scored are its validation."""

    @classmethod
    def of_run(cls, folder: RunFolder, config: Config, hardware: Hardware) -> Self:
        validation = read_scores(folder.scores_file).filter(pc.field("split") == "val")
        return cls(
            trained_network(folder, hardware), task_of(config, folder.record().classes), hardware, validation
        )

    def scores(self, split: str, frames: HeldOut, *, quick: bool = False) -> pa.Table:
        """The workers share the frames out, and each returns the whole table.

        The quick look of a run under way does without boundary distances and flip averaging.
        """
        ranks.share_buffers(self.network)
        dataset, rows, config = (
            frames.dataset,
            frames.rows[ranks.own_share(len(frames.rows))],
            self.task.config,
        )
        run = {
            "split": split,
            "seed": config.train.seed,
            "fold": config.data.fold if config.data.folds else None,
        }
        names = dataset.frames.select(["image", "group", "volume"]).take(rows)
        for name, values in zip((tags := dataset.tags(rows)).column_names, tags.columns, strict=True):
            names = names.append_column(name, values)
        predictions = self._predictions(HeldOut(dataset, rows), quick=quick)
        records = [
            run | name | scored
            for row, name, prediction in zip(rows, names.to_pylist(), predictions, strict=True)
            for scored in self.task.score(prediction, dataset, row, quick=quick)
        ]
        scores = score_table(ranks.gathered(records), config.data.task)
        return scores if quick else self.task.finished(scores, self.validation or scores)

    def samples(self, frames: HeldOut, scores: pa.Table) -> list[Sample]:
        dataset, merits = frames.dataset, by_image(scores)
        if not (ranked := sorted(merits, key=merits.__getitem__)):
            return []
        row_of = dict(zip(dataset.frames["image"].take(frames.rows).to_pylist(), frames.rows, strict=True))
        picks: dict[Any, str] = {"best": ranked[-1], "median": ranked[len(ranked) // 2], "worst": ranked[0]}
        rows = np.array([row_of[name] for name in picks.values()])
        shown = zip(
            picks.items(), rows, dataset.images(rows), self._predictions(HeldOut(dataset, rows)), strict=True
        )
        return [
            Sample(rank, name, merits[name], image, *self.task.sample(prediction, dataset, row))
            for (rank, name), row, image, prediction in shown
        ]

    def _predictions(self, frames: HeldOut, *, quick: bool = False) -> Iterator[Tensor]:
        for start in range(0, len(frames.rows), _BATCH):
            images = on_device(
                frames.dataset.images(frames.rows[start : start + _BATCH]), self.hardware.device
            )
            self.network.eval()
            with torch.no_grad(), self.hardware.autocast():
                predictions = self.task.predict(self.network, as_input(images), quick=quick)
            self.network.train()
            yield from predictions
