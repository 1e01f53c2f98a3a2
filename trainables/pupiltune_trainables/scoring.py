"""Scores a network on labelled frames, at each label's own resolution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from pupiltune_analysis.results import Sample
from pupiltune_analysis.scores import image_dice, score_table
from pupiltune_analysis.segmentation import score_image
from pupiltune_spaces.config import Config
from pupiltune_trainables import ranks
from pupiltune_trainables.data.feed import as_input, on_device
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.job import HeldOut
from pupiltune_trainables.tasks.regions import with_largest_region

_BATCH = 8


def mask_of(logits: Tensor, shape: tuple[int, ...]) -> np.ndarray:
    """Logits [C, h, w] to class ids [H, W]. Enlarging the logits, not the ids, keeps outlines smooth."""
    planes = interpolate(logits[None].float().contiguous(), shape, mode="bilinear")[0]
    if planes.is_cuda:
        return planes.argmax(0).byte().cpu().numpy()
    # On a CPU, comparing whole planes is several times faster than an argmax across them.
    best, *others = planes.numpy()
    ids = np.zeros(shape, np.uint8)
    for index, plane in enumerate(others, 1):
        ids[plane > best] = index
        np.maximum(best, plane, out=best)
    return ids


def flip_averaged(network: nn.Module, images: Tensor) -> Tensor:
    """The mean logits of images [N, 3, H, W] and of their three mirror images."""
    flips = [[], [2], [3], [2, 3]]
    return torch.stack([network(images.flip(axes)).float().flip(axes) for axes in flips]).mean(0)


@dataclass(frozen=True)
class Scorer:
    network: nn.Module
    classes: Sequence[str]
    config: Config
    hardware: Hardware

    def scores(self, split: str, frames: HeldOut, *, distances: bool = True) -> pa.Table:
        """The workers share the frames out, and each returns the whole table.

        Without `distances` it is the quick look of a run under way, which does without flip averaging too.
        """
        ranks.share_buffers(self.network)
        dataset, rows = frames.dataset, frames.rows[ranks.own_share(len(frames.rows))]
        fold = self.config.data.fold if self.config.data.folds else None
        run = {"split": split, "seed": self.config.train.seed, "fold": fold}
        names = dataset.frames.select(["image", "group", "volume"]).take(rows).to_pylist()
        records: list[dict[str, Any]] = []
        for row, name, logits in zip(
            rows, names, self._logits(HeldOut(dataset, rows), quick=not distances), strict=True
        ):
            label = dataset.label(row)
            prediction = self._as_ids_of(frames, mask_of(logits[:, *dataset.window(row)], label.shape))
            records += [
                run | name | scored
                for scored in score_image(prediction, label, dataset.classes, distances=distances)
            ]
        return score_table(ranks.gathered(records))

    def samples(self, frames: HeldOut, scores: pa.Table) -> list[Sample]:
        dataset, dice = frames.dataset, image_dice(scores)
        if not (ranked := sorted(dice, key=dice.__getitem__)):
            return []
        row_of = dict(zip(dataset.frames["image"].take(frames.rows).to_pylist(), frames.rows, strict=True))
        picks: dict[Any, str] = {"best": ranked[-1], "median": ranked[len(ranked) // 2], "worst": ranked[0]}
        rows = np.array([row_of[name] for name in picks.values()])
        predictions = [mask_of(logits, logits.shape[1:]) for logits in self._logits(HeldOut(dataset, rows))]
        arrays = zip(dataset.images(rows), dataset.masks(rows), predictions, strict=True)
        return [
            Sample(rank, name, dice[name], *three)
            for (rank, name), three in zip(picks.items(), arrays, strict=True)
        ]

    def _logits(self, frames: HeldOut, *, quick: bool = False) -> Iterator[Tensor]:
        predict = flip_averaged if self.config.scoring.flips and not quick else nn.Module.__call__
        for start in range(0, len(frames.rows), _BATCH):
            images = on_device(
                frames.dataset.images(frames.rows[start : start + _BATCH]), self.hardware.device
            )
            self.network.eval()
            with torch.no_grad(), self.hardware.autocast():
                logits = predict(self.network, as_input(images))
            self.network.train()
            yield from with_largest_region(logits) if self.config.scoring.largest_region else logits

    def _as_ids_of(self, frames: HeldOut, prediction: np.ndarray) -> np.ndarray:
        """Classes are matched by name, and those that the frames' dataset lacks count as its background."""
        theirs = frames.dataset.classes
        if theirs == list(self.classes):
            return prediction
        return np.array([theirs.index(name) if name in theirs else 0 for name in self.classes], np.uint8)[
            prediction
        ]
