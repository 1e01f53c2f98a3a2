"""DINOv2 (Oquab et al., TMLR 2024) as an SMP encoder, so that any of SMP's decoders can sit on it."""

import timm
from segmentation_models_pytorch.encoders import encoders
from segmentation_models_pytorch.encoders._base import EncoderMixin
from torch import Tensor, nn
from torch.nn.functional import interpolate

_PATCH, _STRIDE, _LEVELS = 14, 16, 4


class Dinov2(nn.Module, EncoderMixin):
    """Four evenly spaced blocks, resized to strides 4 to 32, stand in for a convolutional encoder's stages."""

    def __init__(self, variant: str, depth: int, output_stride: int) -> None:
        super().__init__()
        self.model = timm.create_model(f"vit_{variant}_patch14_dinov2.lvd142m", dynamic_img_size=True)
        self._depth, self._output_stride = depth, output_stride
        self._out_channels = [3, 0, *[self.model.num_features] * _LEVELS]

    def load_published(self) -> None:
        timm.models.load_pretrained(self.model)

    def make_dilated(self, output_stride: int) -> None:
        """Nothing to dilate: `forward` resizes to the output stride."""

    def forward(self, images: Tensor) -> list[Tensor]:
        count, _, height, width = images.shape

        def grid(stride: int) -> tuple[int, int]:
            return -(-height // stride), -(-width // stride)

        # Shrunk so that a patch stands for 16 pixels, and any size that suits a U-Net will do.
        patches = interpolate(images, [_PATCH * side for side in grid(_STRIDE)], mode="bilinear")
        blocks, levels = len(self.model.blocks), self._depth - 1  # type: ignore[arg-type]
        picked = [blocks * (level + 1) // levels - 1 for level in range(levels)]
        features = self.model.forward_intermediates(patches, picked, norm=True, intermediates_only=True)  # type: ignore[operator]
        return [
            images,
            images.new_empty((count, 0, *grid(2))),
            *(
                interpolate(level, grid(min(4 << index, self._output_stride)), mode="bilinear")
                for index, level in enumerate(features)
            ),
        ]


DINOV2 = {"dinov2": "small", "dinov2-base": "base", "dinov2-large": "large"}
encoders.update({name: {"encoder": Dinov2, "params": {"variant": size}} for name, size in DINOV2.items()})
