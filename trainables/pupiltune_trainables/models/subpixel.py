"""A U-Net's decoder with fewer multiplications.

Doubled pixels are copies. So each of a 3×3 kernel's nine taps can be applied before the doubling, for a quarter of the work.
"""

from typing import Any

import torch
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoderBlock
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear, pad

_WIDE_IN_BF16 = 256  # channels


def only_doubles(part: Any) -> bool:
    """Whether it is a decoder block whose first convolution meets the doubled pixels as they are."""
    return (
        isinstance(part, UnetDecoderBlock)
        and part.interpolation_mode == "nearest"
        and isinstance(part.attention1.attention, nn.Identity)
        and isinstance(part.conv1[1], nn.BatchNorm2d)
    )


def _gathered(taps: Tensor, axis: int) -> Tensor:
    """[N, H, W, 3, ...] to [N, H, W, ...], twice as long in `axis`: each new pixel sums the three taps that reach it."""
    before, own, after = taps.unbind(3)
    later_axes = [0, 0] * (own.ndim - 1 - axis)
    even, odd = (
        pad(before, [*later_axes, 1, -1]) + own + after,
        before + own + pad(after, [*later_axes, -1, 1]),
    )
    return torch.stack([even, odd], axis + 1).flatten(axis, axis + 1)


class SubpixelBlock(UnetDecoderBlock):
    """Has SMP's weights. It takes SMP's way unless this one has been shown to be faster."""

    def forward(
        self, features: Tensor, height: int, width: int, skip_connection: Tensor | None = None
    ) -> Tensor:
        channels, rows, columns = features.shape[1:]
        is_wide = channels >= _WIDE_IN_BF16 or not torch.is_autocast_enabled("cpu")
        gains = features.is_cpu and is_wide and not torch.compiler.is_exporting()
        if not gains or (height, width) != (2 * rows, 2 * columns):
            return super().forward(features, height, width, skip_connection)
        convolution, norm, activation = self.conv1
        doubled, skipped = convolution.weight.split([channels, convolution.in_channels - channels], 1)
        taps = linear(features.permute(0, 2, 3, 1), doubled.permute(2, 3, 0, 1).flatten(0, 2))
        features = _gathered(_gathered(taps.unflatten(3, (3, 3, -1)), 1), 2).permute(0, 3, 1, 2)
        if skip_connection is not None:
            features = conv2d(skip_connection, skipped, padding=1).add_(features)
        return self.conv2(activation(norm(features)))


def use_subpixel_blocks(network: nn.Module) -> None:
    for block in filter(only_doubles, network.modules()):
        block.__class__ = SubpixelBlock
