"""torchvision's FCOS head and feature pyramid, on a convolutional timm encoder."""

from typing import NamedTuple, Self

import timm
import torch
from torch import Tensor, nn
from torchvision.models.detection.fcos import FCOSHead
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelP6P7

from pupiltune_trainables.models.encoders import normalization_of

_GROUPS = 32  # of the head's GroupNorm


class Dense(NamedTuple):
    """What FCOS says at each of the L points of its pyramid. Places are x, y in shares of the frame's sides."""

    logits: Tensor
    """[N, L, classes]"""
    centeredness: Tensor
    """[N, L]"""
    boxes: Tensor
    """[N, L, 4]"""
    points: Tensor
    """[1, L, 2]"""
    strides: Tensor
    """[1, L, 2]"""

    @classmethod
    def of(cls, outputs: Tensor) -> Self:
        """They travel as one tensor, so that a method can split a batch as it would for any task."""
        logits, centeredness, boxes, points, strides = outputs.split([outputs.shape[-1] - 9, 1, 4, 2, 2], -1)
        return cls(logits, centeredness[..., 0], boxes, points[:1].detach(), strides[:1].detach())


def _grid(level: Tensor) -> Tensor:
    """[h × w, 4]: the centre and the size of each cell."""
    height, width = level.shape[2:]
    rows, columns = ((torch.arange(side, device=level.device) + 0.5) / side for side in (height, width))
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y, torch.full_like(x, 1 / width), torch.full_like(y, 1 / height)], -1).flatten(
        0, 1
    )


class Fcos(nn.Module):
    """Five levels: the encoder's last three stages, and two coarser ones. A depth of 4 starts one stage finer."""

    def __init__(
        self,
        encoder: str,
        classes: int,
        *,
        pretrained: bool,
        channels: int = 256,
        convs: int = 4,
        encoder_depth: int = 5,
    ) -> None:
        super().__init__()
        if channels % _GROUPS or channels == _GROUPS:
            raise ValueError(f"model.options.channels is {channels}, but must be 64, 96, 128 and so on")
        if encoder_depth not in (4, 5):
            raise ValueError(f"model.options.encoder_depth is {encoder_depth}, but must be 4 or 5")
        stages = tuple(range(encoder_depth - 8, encoder_depth - 5))
        self.encoder = timm.create_model(encoder, pretrained, features_only=True, out_indices=stages)
        self.normalization = normalization_of(self.encoder)
        widths = self.encoder.feature_info.channels()  # type: ignore[union-attr,operator]
        self.pyramid = FeaturePyramidNetwork(widths, channels, LastLevelP6P7(channels, channels))
        self.head = FCOSHead(channels, 1, classes, convs)
        # From 0, half of the reaches would start dead behind their ReLU.
        nn.init.ones_(self.head.regression_head.bbox_reg.bias)

    def forward(self, images: Tensor) -> Tensor:
        stages = {str(index): stage for index, stage in enumerate(self.encoder(images))}
        levels = list(self.pyramid(stages).values())
        said = {name: tensor.float() for name, tensor in self.head(levels).items()}
        grid = torch.cat([_grid(level) for level in levels]).expand(len(images), -1, -1)
        points, strides = grid.split(2, -1)
        before, after = said["bbox_regression"].split(2, -1)
        boxes = [points - before * strides, points + after * strides]
        return torch.cat([said["cls_logits"], said["bbox_ctrness"], *boxes, grid], -1)
