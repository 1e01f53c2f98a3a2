"""Segmentation's network and losses. Each loss is that of the global batch, on every worker."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pupiltune_spaces.config import Config
from pupiltune_trainables import ranks
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.job import Job
from pupiltune_trainables.models.segmenter import initial_segmenter
from pupiltune_trainables.models.transfer import load_earlier

_DICE_SMOOTHING = 1e-5
_PIXELS = (0, 2, 3)


def _planes(logits: Tensor) -> Tensor:
    """fp32 with each class in one plane: a softmax across a few interleaved channels cannot be vectorised."""
    return logits.float().contiguous()


@dataclass(frozen=True)
class Segmentation:
    config: Config
    classes: int
    job: Job | None = None
    """Needed for a run that starts from an earlier one."""

    def initial_network(self) -> nn.Module:
        config = self.config
        network = initial_segmenter(config.model, self.classes, config.data.shape, config.train.seed)
        if config.model.start_from:
            assert self.job is not None
            load_earlier(network, self.job.dataset.classes, *self.job.cached_files())
        return network

    def supervised_loss(self, logits: Tensor, masks: Tensor) -> Tensor:
        """½(cross-entropy + Dice loss) of logits [N, C, H, W] against masks [N, H, W]."""
        log_probabilities = _planes(logits).log_softmax(1)
        # An ignored pixel matches no class, and so drops out of every sum.
        is_class = masks.unsqueeze(1) == torch.arange(self.classes, device=masks.device).view(-1, 1, 1)
        truth = is_class.float()
        probabilities = log_probabilities.exp() * (masks < self.classes).unsqueeze(1)
        terms = (log_probabilities * truth, probabilities * truth, probabilities.square(), truth)
        log_likelihood, overlap, predicted, true = ranks.global_sum(
            torch.stack([term.sum(_PIXELS) for term in terms])
        )
        cross_entropy = -log_likelihood.sum() / true.sum().clamp(min=1)
        dice = (2 * overlap + _DICE_SMOOTHING) / (predicted + true + _DICE_SMOOTHING)
        return (cross_entropy + 1 - dice.mean()) / 2

    def pseudo_labels(self, logits: Tensor, threshold: float) -> Tensor:
        """Masks [N, H, W] of the likeliest class, which ignore the pixels where it is under the threshold."""
        confidence, masks = _planes(logits).softmax(1).max(1)
        return masks.masked_fill(confidence < threshold, IGNORE)

    def consistency_loss(self, logits: Tensor, target: Tensor) -> Tensor:
        """The mean squared difference of the two softmax outputs."""
        squares = (_planes(logits).softmax(1) - _planes(target).softmax(1)).square()
        total, count = ranks.global_sum(torch.stack([squares.sum(), squares.new_full((), squares.numel())]))
        return total / count
