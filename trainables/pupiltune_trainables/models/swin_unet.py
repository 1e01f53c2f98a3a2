"""Swin-Unet (Cao et al., ECCV Workshops 2022): a U-Net whose encoder and decoder are both Swin blocks."""

import timm
import torch
from timm.models.swin_transformer import SwinTransformerBlock
from torch import Tensor, nn

_ENCODER = "swin_tiny_patch4_window7_224.ms_in1k"
_WIDTH, _HEAD_WIDTH, _PATCH, _WINDOW, _STRIDE = 96, 32, 4, 7, 32


class PatchExpanding(nn.Module):
    """Splits each token of [N, H, W, C] into `factor`² tokens, undoing the encoder's patch merging."""

    def __init__(self, width: int, new_width: int, factor: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, new_width * factor**2, bias=False)
        self.shuffle = nn.PixelShuffle(factor)
        self.norm = nn.LayerNorm(new_width)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.norm(self.shuffle(self.project(tokens).movedim(-1, 1)).movedim(1, -1))


class DecoderStage(nn.Module):
    def __init__(self, width: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.expand = PatchExpanding(2 * width, width, 2)
        self.fuse = nn.Linear(2 * width, width)
        self.blocks = nn.Sequential(
            *(
                SwinTransformerBlock(width, grid, width // _HEAD_WIDTH, window_size=_WINDOW, shift_size=shift)
                for shift in (0, _WINDOW // 2)
            )
        )

    def forward(self, tokens: Tensor, skip: Tensor) -> Tensor:
        return self.blocks(self.fuse(torch.cat([self.expand(tokens), skip], dim=-1)))


class SwinUnet(nn.Module):
    def __init__(self, classes: int, shape: tuple[int, int], *, pretrained: bool) -> None:
        super().__init__()
        if shape[0] % _STRIDE or shape[1] % _STRIDE:
            raise ValueError(f"height and width must be divisible by {_STRIDE}")
        self.encoder = timm.create_model(_ENCODER, pretrained=pretrained, features_only=True, img_size=shape)
        self.bottleneck_norm = nn.LayerNorm(8 * _WIDTH)
        self.stages = nn.ModuleList(
            DecoderStage(_WIDTH * scale, (shape[0] // (_PATCH * scale), shape[1] // (_PATCH * scale)))
            for scale in (4, 2, 1)
        )
        self.head = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            PatchExpanding(_WIDTH, _WIDTH, _PATCH),
            nn.Linear(_WIDTH, classes, bias=False),
        )

    def forward(self, images: Tensor) -> Tensor:
        *skips, deepest = self.encoder(images)
        tokens = self.bottleneck_norm(deepest)
        for stage, skip in zip(self.stages, reversed(skips), strict=True):
            tokens = stage(tokens, skip)
        return self.head(tokens).movedim(-1, 1)
