"""Batches as a function of the seed, the step and the position in the global batch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pupiltune_spaces.config import Config
from pupiltune_trainables import ranks
from pupiltune_trainables.data.augment import Pipeline, draw_moves
from pupiltune_trainables.data.color import draw_colors, recolored
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.selection import Selection, favoring_rare_classes
from pupiltune_trainables.data.views import Placement, draw_view
from pupiltune_trainables.tasks import task_of


def random_stream(seed: int, purpose: str, *position: int) -> np.random.Generator:
    return np.random.default_rng([seed, int.from_bytes(purpose.encode()), *position])


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def as_input(frames: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] to float [N, 3, H, W] in 0–255, still channels-last in memory."""
    return frames.permute(0, 3, 1, 2).float()


@dataclass(frozen=True)
class Stream:
    """An endless order of frames: shuffled passes, or draws by weight."""

    name: str
    seed: int
    rows: np.ndarray
    weights: np.ndarray | None
    count: int

    def rows_at(self, step: int) -> np.ndarray:
        if self.weights is not None:
            return random_stream(self.seed, f"{self.name} draw", step).choice(
                self.rows, self.count, p=self.weights
            )
        passes, places = np.divmod(step * self.count + np.arange(self.count), len(self.rows))
        return np.concatenate(
            [
                random_stream(self.seed, f"{self.name} order", index).permutation(self.rows)[
                    places[passes == index]
                ]
                for index in np.unique(passes)
            ]
        )


class Feed:
    """This worker's share of each step's frames, augmented and on the device."""

    def __init__(self, config: Config, dataset: Dataset, selection: Selection, device: torch.device) -> None:
        self._dataset, self._device, self._task = dataset, device, task_of(config, dataset.classes)
        self._seed, self._augment = config.train.seed, config.augment
        transforms = config.augment.albumentations
        self._pipeline = Pipeline(transforms, config.data.task) if transforms else None
        labeled_count, self.unlabeled_count = config.batch_counts
        labeled = selection.labeled, selection.labeled_weights
        # With every frame labelled, consistency is asked on those same frames.
        pool = (selection.unlabeled, selection.unlabeled_weights) if len(selection.unlabeled) else labeled
        chances = favoring_rare_classes(dataset, selection, config.augment.rare_classes, self._task.taught)
        self._labeled = Stream("labeled", self._seed, selection.labeled, chances, labeled_count)
        self._unlabeled = Stream("unlabeled", self._seed, *pool, self.unlabeled_count)

    def labeled(self, step: int) -> tuple[Tensor, Tensor]:
        """Images [N, 3, H, W], and labels in the task's form."""
        stream = self._labeled
        images, labels = self._frames(stream, step, with_labels=True)
        assert labels is not None
        place = self._placement(stream, step, images.shape[1:3], labels)
        placed = place(as_input(on_device(images, self._device)))
        return (
            self.recolored(placed, stream.count, self._augment.color, "labeled color", step),
            self._task.placed(on_device(labels, self._device), place),
        )

    def unlabeled(self, step: int) -> Tensor:
        images, place = self.unlabeled_whole(step)
        return place(images)

    def unlabeled_whole(self, step: int) -> tuple[Tensor, Placement]:
        """The unlabelled frames before they are cropped, turned and flipped, and what would do that."""
        images, _ = self._frames(self._unlabeled, step, with_labels=False)
        place = self._placement(self._unlabeled, step, images.shape[1:3], None)
        return as_input(on_device(images, self._device)), place

    def generator(self, purpose: str, step: int) -> torch.Generator:
        """The same on every worker: draw for the global batch, and keep `ranks.own_share` of it."""
        seed = random_stream(self._seed, purpose, step).integers(2**63)
        return torch.Generator(self._device).manual_seed(int(seed))

    def random(self, purpose: str, step: int) -> np.random.Generator:
        """As `generator`, for the few numbers that are drawn per frame."""
        return random_stream(self._seed, purpose, step)

    def recolored(self, images: Tensor, count: int, strength: float, purpose: str, step: int) -> Tensor:
        """`images` are this worker's share of `count` frames."""
        if not strength:
            return images
        changes = draw_colors(strength, count, self.random(purpose, step))[ranks.own_share(count)]
        return recolored(images, on_device(changes, self._device))

    def _frames(
        self, stream: Stream, step: int, *, with_labels: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        share = ranks.own_share(stream.count)
        rows = stream.rows_at(step)[share]
        images, labels = (
            self._dataset.images(rows),
            self._task.labels(self._dataset, rows) if with_labels else None,
        )
        if not self._pipeline:
            return images, labels
        seeds = self.random(f"{stream.name} pipeline", step).integers(2**31, size=stream.count)
        return self._pipeline(images, labels, seeds[share])

    def _placement(
        self, stream: Stream, step: int, shape: tuple[int, ...], labels: np.ndarray | None
    ) -> Placement:
        augment = self._augment
        moves = draw_moves(augment, stream.count, self.random(f"{stream.name} augment", step))
        is_plain = (augment.rotation, augment.scale, augment.crop) == (0, 1, 1)
        return Placement(
            on_device(moves[ranks.own_share(stream.count)], self._device),
            None if is_plain else on_device(self._views(stream, step, shape, labels), self._device),
            augment.crop_shape(shape),
            self._task.outside,
        )

    def _views(
        self, stream: Stream, step: int, shape: tuple[int, ...], labels: np.ndarray | None
    ) -> np.ndarray:
        views, share = [], ranks.own_share(stream.count)
        for index, place in enumerate(range(stream.count)[share]):
            random, focus = random_stream(self._seed, f"{stream.name} view", step, place), None
            if random.random() < self._augment.rare_classes:
                # An unlabelled frame is looked at where some labelled frame shows a class.
                label = (
                    self._task.labels(self._dataset, random.choice(self._labeled.rows, 1))[0]
                    if labels is None
                    else labels[index]
                )
                focus = self._task.focus(label, random)
            views.append(draw_view(self._augment, shape, focus, random))
        return np.array(views, np.float32)
