"""FCOS's loss (Tian et al., ICCV 2019), as torchvision defines it.

Written for whole batches, so that it never waits for a GPU, spans all workers, and can leave regions out.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import sigmoid_focal_loss

from pupiltune_trainables import ranks
from pupiltune_trainables.box_batches import UNSURE, areas
from pupiltune_trainables.models.fcos import Dense

# In strides: how near a box's centre a point must lie, and the reach to its farthest edge that a level answers for.
_RADIUS, _SHORTEST_REACH, _LONGEST_REACH = 1.5, 4, 8
_TINY_AREA = 1e-10


def _reaches(points: Tensor, boxes: Tensor) -> Tensor:
    """From the points to the left, top, right and bottom edges."""
    return torch.cat([points - boxes[..., :2], boxes[..., 2:4] - points], -1)


def _assigned(dense: Dense, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each point [N, L]: its box, whether it has one, and whether it counts."""
    points, strides, candidates = dense.points[:, :, None], dense.strides[:, :, None], boxes[:, None]
    reaches = _reaches(points, candidates) / strides.repeat(1, 1, 1, 2)
    inside, farthest = reaches.amin(-1) > 0, reaches.amax(-1)
    near = (reaches[..., :2] - reaches[..., 2:]).abs().amax(-1) < 2 * _RADIUS
    level = strides.prod(-1)
    fits = ((farthest > _SHORTEST_REACH) | (level == level.amin())) & (
        (farthest < _LONGEST_REACH) | (level == level.amax())
    )
    matches = inside & near & fits & (candidates[..., 4] >= 0)
    smallest = torch.where(matches, areas(candidates), torch.inf).argmin(-1)
    positive = matches.any(-1)
    unsure = (inside & (candidates[..., 4] == UNSURE)).any(-1)
    return boxes.gather(1, smallest[..., None].expand(-1, -1, 5)), positive, positive | ~unsure


def _giou_loss(found: Tensor, true: Tensor) -> Tensor:
    """torchvision's indexes by a mask, for which the host would wait."""
    lower, upper = found.minimum(true), found.maximum(true)
    shared = areas(torch.cat([upper[..., :2], lower[..., 2:]], -1))
    hull = areas(torch.cat([lower[..., :2], upper[..., 2:]], -1))
    union = areas(found) + areas(true) - shared
    return 1 - shared / (union + _TINY_AREA) + (hull - union) / (hull + _TINY_AREA)


def fcos_loss(dense: Dense, boxes: Tensor) -> Tensor:
    """Focal loss + GIoU loss + centredness loss, per point that has a box."""
    with torch.no_grad():
        targets, positive, counts = _assigned(dense, boxes)
        classes = torch.arange(dense.logits.shape[-1], device=boxes.device)
        truth = (targets[..., 4:] == classes) & positive[..., None]
        across = _reaches(dense.points, targets).clamp(min=1e-9).unflatten(-1, (2, 2))
        centeredness = (across.amin(-2) / across.amax(-2)).prod(-1).sqrt()
    focal = sigmoid_focal_loss(dense.logits, truth.float()).sum(-1)
    placing = _giou_loss(dense.boxes, targets[..., :4])
    centering = binary_cross_entropy_with_logits(dense.centeredness, centeredness, reduction="none")
    total = (focal * counts).sum() + ((placing + centering) * positive).sum()
    total, positives = ranks.global_sum(torch.stack([total, positive.sum()]))
    return total / positives.clamp(min=1)
