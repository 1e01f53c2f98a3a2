"""The plain U-Net (Ronneberger et al., MICCAI 2015), as it is used to find surgical tools."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from pupiltune_spaces.errors import InputError, suggest

_GREY = ("blue", "all", "none")
_BLUE_RATIO = 1.5


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for width in (inputs, outputs)
            for layer in (
                nn.Conv2d(width, outputs, 3, padding=1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            )
        )
    )


class _Grey(nn.Module):
    """Turns normalised frames grey: all of them, or those lit in blue, as under fluorescence."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, *, only_blue: bool) -> None:
        super().__init__()
        self.only_blue = only_blue
        for name, values in [("mean", IMAGENET_DEFAULT_MEAN), ("deviation", IMAGENET_DEFAULT_STD)]:
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        colours = images * self.deviation + self.mean
        # The brightest channel, since luma counts blue as nearly black.
        grey = (colours.amax(1, keepdim=True) - self.mean) / self.deviation
        if not self.only_blue:
            return grey
        # Against green alone, since a fluorescing tumour is red.
        _, green, blue = colours.mean((2, 3), keepdim=True).split(1, 1)
        return torch.where(blue > _BLUE_RATIO * green, grey, images)


class _Encoder(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(_block(*pair) for pair in pairwise([3, *channels]))

    def forward(self, images: Tensor) -> list[Tensor]:
        features: list[Tensor] = []
        for block in self.blocks:
            features.append(block(max_pool2d(features[-1], 2) if features else images))
        return features


class PlainUnet(nn.Module):
    """`channels` are those of the encoder's blocks, and last the bottleneck's."""

    def __init__(
        self, classes: int, channels: Sequence[int] = (64, 128, 256, 512), grey: str = "none"
    ) -> None:
        super().__init__()
        if grey not in _GREY:
            raise InputError(f"model.options.grey is {grey!r}. {suggest(str(grey), _GREY)}")
        self.grey = nn.Identity() if grey == "none" else _Grey(only_blue=grey == "blue")
        self.encoder = _Encoder(channels)
        steps = list(pairwise(reversed(channels)))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, stride=2) for wide, narrow in steps)
        self.blocks = nn.ModuleList(_block(2 * narrow, narrow) for _, narrow in steps)
        self.head = nn.Conv2d(channels[0], classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        *skips, features = self.encoder(self.grey(images))
        for up, block, skip in zip(self.ups, self.blocks, reversed(skips), strict=True):
            features = block(torch.cat([skip, up(features)], 1))
        return self.head(features)
