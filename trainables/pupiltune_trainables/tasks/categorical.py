"""What segmentation and classification share: logits [N, C, ...], of which one class is right at each place."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pupiltune_trainables import ranks
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.tasks.base import Task


def planes(logits: Tensor) -> Tensor:
    """fp32 with each class in one plane: a softmax across a few interleaved channels cannot be vectorised."""
    return logits.float().contiguous()


def global_mean(values: Tensor) -> Tensor:
    total, count = ranks.global_sum(torch.stack([values.sum(), values.new_full((), values.numel())]))
    return total / count


def flip_averaged(network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The mean logits of images [N, 3, H, W] and of their three mirror images."""
    seen = [(network(images.flip(axes)).float(), axes) for axes in ([], [2], [3], [2, 3])]
    return torch.stack([logits.flip(axes) if logits.ndim == 4 else logits for logits, axes in seen]).mean(0)


class Categorical(Task):
    def pseudo_labels(self, outputs: Tensor, threshold: float) -> Tensor:
        confidence, labels = planes(outputs).softmax(1).max(1)
        return labels.masked_fill(confidence < threshold, IGNORE)

    def consistency_loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """The mean squared difference of the two softmax outputs."""
        return global_mean((planes(logits).softmax(1) - planes(target).softmax(1)).square())

    def _logits(self, network: nn.Module, images: Tensor, *, quick: bool) -> Tensor:
        return flip_averaged(network, images) if self.config.scoring.flips and not quick else network(images)
