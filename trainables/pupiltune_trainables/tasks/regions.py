"""For frames that show one connected object: whatever else was found is a mistake."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate, max_pool2d

_CELLS, _CERTAIN = 32, 100.0


def with_largest_region(logits: Tensor) -> Tensor:
    """Logits [N, C, H, W], turned to background outside each frame's largest region of other classes.

    Regions are traced on a coarse grid, in a fixed number of rounds, so that a GPU need never be waited for.
    """
    logits, cell = logits.float().contiguous(), -(-max(logits.shape[2:]) // _CELLS)
    found = (logits[:, 1:].amax(1, keepdim=True) > logits[:, :1]).float()
    cells = max_pool2d(found, cell, ceil_mode=True)
    count = cells[0].numel()
    names = cells * torch.arange(1, count + 1, device=logits.device).view(cells.shape[1:])
    for _ in range(2 * _CELLS):
        names = cells * max_pool2d(names, 3, 1, 1)
    sizes = cells.new_zeros(len(cells), count + 1).scatter_add_(1, names.flatten(1).long(), cells.flatten(1))
    stray = cells * (names != sizes.argmax(1).view(-1, 1, 1, 1))
    stray = interpolate(stray, scale_factor=cell)[..., : logits.shape[2], : logits.shape[3]]
    return torch.cat([logits[:, :1] + _CERTAIN * stray, logits[:, 1:]], 1)
