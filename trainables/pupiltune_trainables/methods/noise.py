"""The perturbations that Mean Teacher must be consistent under."""

import torch
from torch import Tensor
from torchvision.transforms.v2.functional import gaussian_blur

from pupiltune_spaces.methods import NoiseSettings
from pupiltune_trainables import ranks


def with_noise(images: Tensor, noise: NoiseSettings, generator: torch.Generator, global_count: int) -> Tensor:
    """`images` [N, 3, H, W], in 0–255, are this worker's share of `global_count` frames."""
    if noise.type == "none":
        return images
    if noise.type == "blur":
        with torch.autocast(images.device.type, enabled=False):
            return gaussian_blur(images, [noise.kernel] * 2)
    draw = torch.randn if noise.type == "gaussian" else torch.rand
    _, channels, height, width = images.shape
    values = draw((global_count, height, width, channels), generator=generator, device=images.device)
    values = values[ranks.own_share(global_count)].permute(0, 3, 1, 2)
    if noise.type == "gaussian":
        return images + noise.sigma * values.clamp(-2, 2)
    return torch.where(values < noise.fraction, 255.0 * (values < noise.fraction / 2), images)
