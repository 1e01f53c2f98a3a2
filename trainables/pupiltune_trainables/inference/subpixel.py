"""The same U-Net with fewer multiplications, for 8-bit runtimes, which want convolutions alone.

A 3×3 kernel on pixels that were only doubled sees just 2×2 different ones. So four 2×2 kernels on the
smaller map give the same result, with 4/9 of the work.
"""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pad, pixel_shuffle
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pupiltune_trainables.models.subpixel import only_doubles


class _Block(nn.Module):
    def __init__(self, block: Any, doubled_channels: int) -> None:
        super().__init__()
        fused: Any = fuse_conv_bn_eval(block.conv1[0], block.conv1[1])
        wide = pad(fused.weight[:, :doubled_channels], (1, 1, 1, 1))
        sums = wide[..., 1:, 1:] + wide[..., :-1, 1:] + wide[..., 1:, :-1] + wide[..., :-1, :-1]
        kernels = [sums[..., row::2, column::2] for row in (1, 0) for column in (1, 0)]
        self.kernels = nn.Parameter(torch.stack(kernels, 1).flatten(0, 1).contiguous())
        self.bias = nn.Parameter(fused.bias.repeat_interleave(4))
        self.skip_kernels = nn.Parameter(fused.weight[:, doubled_channels:].contiguous())
        self.rest = nn.Sequential(nn.ReLU(), block.conv2)

    def forward(self, features: Tensor, _height: int, _width: int, skip_connection: Tensor | None) -> Tensor:
        features = pixel_shuffle(conv2d(features, self.kernels, self.bias, padding=1), 2)[..., 1:-1, 1:-1]
        if skip_connection is not None:
            features = features + conv2d(skip_connection, self.skip_kernels, padding=1)
        return self.rest(features)


@torch.no_grad()
def with_subpixel_blocks(network: nn.Module, images: Tensor) -> nn.Module:
    """A copy, for inputs of this size. Blocks of any other build stay as they are."""
    network = copy.deepcopy(network)
    given: dict[nn.Module, Any] = {}
    blocks = {name: part for name, part in network.named_modules() if only_doubles(part)}
    hooks = [part.register_forward_pre_hook(given.__setitem__) for part in blocks.values()]
    if blocks:
        network(images)
    for (name, block), hook in zip(blocks.items(), hooks, strict=True):
        hook.remove()
        features, height, width = given[block]
        if (height, width) == (2 * features.shape[2], 2 * features.shape[3]):
            network.set_submodule(name, _Block(block, features.shape[1]))
    return network.eval()
