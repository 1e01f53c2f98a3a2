"""Pseudo-labels for segmentation, with boxes moved between frames and features dropped.

After UniMatch (Yang et al., CVPR 2023) and its second version (TPAMI 2025).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from pupiltune_spaces.methods import WeakToStrongSettings
from pupiltune_trainables import ranks
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.methods.mixing import CUTMIX_AREA, PASTE_AREA, draw_boxes, pasted
from pupiltune_trainables.methods.pseudo_labeling import Batch, PseudoLabeling
from pupiltune_trainables.models.network import channel_axis, encoder_of
from pupiltune_trainables.tasks.regions import with_largest_region


class WeakToStrong(PseudoLabeling):
    @property
    def settings(self) -> WeakToStrongSettings:
        return cast(WeakToStrongSettings, self.config.method)

    @property
    def is_replayable(self) -> bool:
        return not self.settings.feature_dropout

    def guesses(self, whole: Tensor, place: Placement, step: int) -> Tensor:
        return self.task.pseudo_labels(place(self._teachers_logits(whole, step)), self.settings.threshold)

    def lesson(self, labeled: Batch, guessed: Batch, step: int) -> tuple[Tensor, Tensor]:
        images, masks, is_guess = self._mixed(labeled, guessed, step)
        with self._dropping_features(len(labeled[0]), step):
            logits = self.student(images)
        return (
            self.task.supervised_loss(logits, masks.masked_fill(is_guess, IGNORE)),
            self.task.supervised_loss(logits, masks.masked_fill(~is_guess, IGNORE)),
        )

    def _teachers_logits(self, images: Tensor, step: int) -> Tensor:
        """It sees the frames mirrored at random, so that its mistakes on one do not always fall alike."""
        flips = self.config.augment.flips & (self.feed.random("teacher's flips", step).random(2) < 0.5)
        axes = np.array([2, 3])[flips].tolist()
        logits = self.teacher.eval()(images.flip(axes)).flip(axes)
        return with_largest_region(logits) if self.config.scoring.largest_region else logits

    def _mixed(self, labeled: Batch, unlabeled: Batch, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """This worker's images, their masks, and where those are the teacher's guess.

        Boxes move within the global batch, so that the number of workers changes nothing.
        """
        known, unknown = self.config.batch_counts
        images, masks = (
            torch.cat([ranks.whole(first, known), ranks.whole(second, unknown)])
            for first, second in zip(labeled, unlabeled, strict=True)
        )
        places = torch.arange(known + unknown, device=masks.device)
        is_unlabeled = places >= known
        guessed = is_unlabeled.view(-1, 1, 1).expand_as(masks)
        cutmix, paste = (
            draw_boxes(len(places), chance, area, masks, self.feed.random(name, step))
            for name, chance, area in [
                ("cutmix", self.settings.cutmix, CUTMIX_AREA),
                ("paste", self.settings.paste, PASTE_AREA),
            ]
        )
        next_unlabeled = torch.where(is_unlabeled, known + (places - known + 1) % unknown, places)
        other_kind = torch.where(is_unlabeled, (places - known) % known, known + places % unknown)
        own = torch.cat([places[:known][ranks.own_share(known)], places[known:][ranks.own_share(unknown)]])
        images, masks, guessed = (
            pasted(pasted(frames, next_unlabeled, cutmix), other_kind, paste)[own]
            for frames in (images, masks, guessed)
        )
        return images.contiguous(memory_format=torch.channels_last), masks, guessed

    @contextmanager
    def _dropping_features(self, labeled: int, step: int) -> Iterator[None]:
        """Channel dropout on all that the encoder hands on, for the frames after the first `labeled`."""
        share, count = self.settings.feature_dropout, self.feed.unlabeled_count
        if not share:
            yield
            return
        generator = self.feed.generator("feature dropout", step)

        encoder = encoder_of(self.network)
        channels = channel_axis(encoder)

        def dropped(features: Any) -> Any:
            if not isinstance(features, Tensor):
                return features and [dropped(level) for level in features]
            if features.ndim < 4:
                return features
            draws = torch.rand(
                (count, features.shape[channels], 1, 1), generator=generator, device=features.device
            )
            kept = (draws[ranks.own_share(count)] >= share).to(features.dtype) / (1 - share)
            return features * torch.cat([kept.new_ones((labeled, *kept.shape[1:])), kept]).movedim(
                1, channels
            )

        with encoder.register_forward_hook(lambda _encoder, _images, levels: dropped(levels)):
            yield
