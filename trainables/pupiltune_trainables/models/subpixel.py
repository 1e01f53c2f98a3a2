"""A U-Net's decoder with fewer multiplications.

A 3×3 kernel on pixels that were only doubled sees just 2×2 different ones. So a kernel on the smaller map
gives the same result, with 4/9 of the work.
"""

from typing import Any

from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoderBlock
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d, pad

# On fewer pixels, summing the kernels costs more than it saves.
_FEWEST_PIXELS = 512


def summed_kernels(kernels: Tensor) -> Tensor:
    """[..., 3, 3] to [..., 4, 4]: what a pixel of the smaller map is multiplied by, wherever it lies under them."""
    wide = pad(kernels, (1, 1, 1, 1))
    rows = wide[..., 1:, :] + wide[..., :-1, :]
    return rows[..., 1:] + rows[..., :-1]


def only_doubles(part: Any) -> bool:
    """Whether it is a decoder block whose first convolution meets the doubled pixels as they are."""
    return (
        isinstance(part, UnetDecoderBlock)
        and part.interpolation_mode == "nearest"
        and isinstance(part.attention1.attention, nn.Identity)
        and isinstance(part.conv1[1], nn.BatchNorm2d)
    )


class SubpixelBlock(UnetDecoderBlock):
    """Has SMP's weights, and saves the work in training. `inference/subpixel.py` does so for fixed weights."""

    def forward(
        self, features: Tensor, height: int, width: int, skip_connection: Tensor | None = None
    ) -> Tensor:
        count, channels, rows, columns = features.shape
        is_doubled = (height, width) == (2 * rows, 2 * columns)
        if not (self.training and is_doubled and count * rows * columns >= _FEWEST_PIXELS):
            return super().forward(features, height, width, skip_connection)
        convolution, norm, activation = self.conv1
        doubled, skipped = convolution.weight.split([channels, convolution.in_channels - channels], 1)
        kernels = summed_kernels(doubled).flip(2, 3).transpose(0, 1)
        features = conv_transpose2d(features, kernels, stride=2, padding=1)
        if skip_connection is not None:
            features = features.add_(conv2d(skip_connection, skipped, padding=1))
        return self.conv2(activation(norm(features)))


def use_subpixel_blocks(network: nn.Module) -> None:
    for block in filter(only_doubles, network.modules()):
        block.__class__ = SubpixelBlock
