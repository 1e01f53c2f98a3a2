"""The two networks of the semi-supervised GAN: four convolutions of kernel 5 and stride 2, each way."""

import itertools

from torch import Tensor, nn

NOISE, FEATURES = 100, 100
_LAYERS, _SLOPE = 4, 0.2


def _widths(width: int) -> list[int]:
    return [3, *(width << layer for layer in range(_LAYERS))]


def _coarsest(shape: tuple[int, int]) -> tuple[int, int]:
    return -(-shape[0] // 2**_LAYERS), -(-shape[1] // 2**_LAYERS)


class Discriminator(nn.Module):
    """Gives the classes. The GAN puts its second output, real against generated, on the encoder's features.

    It has no BatchNorm, through which a batch's statistics would tell real frames from generated ones.
    """

    def __init__(
        self, classes: int, shape: tuple[int, int], *, width: int = 32, dropout: float = 0.3
    ) -> None:
        super().__init__()
        widths, (rows, columns) = _widths(width), _coarsest(shape)
        layers = [(nn.Conv2d(*pair, 5, 2, 2), nn.LeakyReLU(_SLOPE)) for pair in itertools.pairwise(widths)]
        self.encoder = nn.Sequential(
            *itertools.chain(*layers),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(widths[-1] * rows * columns, FEATURES),
            nn.LeakyReLU(_SLOPE),
        )
        self.head = nn.Linear(FEATURES, classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.encoder(images))


class Generator(nn.Module):
    """Noise [N, 100] to images [N, 3, H, W] in 0–255."""

    def __init__(self, shape: tuple[int, int], width: int) -> None:
        super().__init__()
        self.shape, widths, (rows, columns) = shape, _widths(width)[::-1], _coarsest(shape)
        layers = [
            (nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 5, 2, 2, 1))
            for before, after in itertools.pairwise(widths)
        ]
        self.layers = nn.Sequential(
            nn.Linear(NOISE, widths[0] * rows * columns),
            nn.Unflatten(1, (widths[0], rows, columns)),
            *itertools.chain(*layers),
        )

    def forward(self, noise: Tensor) -> Tensor:
        return 255 * self.layers(noise)[..., : self.shape[0], : self.shape[1]].float().sigmoid()
