"""A small segmenter of dilated convolutions."""

from torch import Tensor, nn
from torch.nn.functional import interpolate


def _layer(inputs: int, outputs: int, *, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(4, outputs), nn.ReLU())


class DilatedNet(nn.Module):
    def __init__(self, classes: int, shape: tuple[int, int], *, width: int = 32) -> None:
        super().__init__()
        wider = (_layer(width, width, dilation=dilation) for dilation in (1, 2, 4))
        self.encoder = nn.Sequential(_layer(3, width, stride=2), *wider)
        self.head = nn.Conv2d(width, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        return interpolate(self.head(self.encoder(images)), images.shape[2:], mode="bilinear")
