"""Colour changes and blur, batched on the device, with other amounts for each frame."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d, pad

# The ranges at full strength: factors of gamma, brightness, contrast and saturation, and radians of hue.
_LARGEST_FACTORS, _LARGEST_HUE_TURN = np.array([4.0, 2.0, 2.0, 2.0]), 0.6
_BLUR_RADIUS = 4


def draw_colors(strength: float, count: int, random: np.random.Generator) -> np.ndarray:
    """[count, 5]: gamma, brightness, contrast, saturation, and the turn of the hue."""
    amounts = random.uniform(-strength, strength, (count, 5))
    return np.column_stack([_LARGEST_FACTORS ** amounts[:, :4], _LARGEST_HUE_TURN * amounts[:, 4]]).astype(
        np.float32
    )


def recolored(images: Tensor, changes: Tensor) -> Tensor:
    """Images [N, 3, H, W] in 0–255. The hue turns about the axis of greys, so grey images stay grey."""
    gamma, brightness, contrast, saturation, hue = changes.T.reshape(5, -1, 1, 1, 1)
    planes = 255 * brightness * (images.contiguous() / 255) ** gamma
    gray = planes.mean(1, keepdim=True)
    mean = gray.mean((2, 3), keepdim=True)
    across = (planes.roll(1, 1) - planes.roll(-1, 1)) / 3**0.5
    chroma = hue.cos() * (planes - gray) + hue.sin() * across
    changed = mean + contrast * (gray - mean + saturation * chroma)
    return changed.clamp(0, 255).contiguous(memory_format=torch.channels_last)


def blurred(images: Tensor, sigmas: Tensor) -> Tensor:
    """A Gaussian blur of each image by its own sigma, in pixels. A sigma of 0 changes nothing."""
    offsets = torch.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1, device=images.device)
    kernels = (-0.5 * (offsets / sigmas.clamp(min=1e-3)[:, None]) ** 2).softmax(1)
    kernels = kernels.repeat_interleave(images.shape[1], 0)[:, None, None]
    with torch.autocast(images.device.type, enabled=False):
        planes = pad(images, [_BLUR_RADIUS] * 4, "replicate").flatten(0, 1)[None]
        for kernel in (kernels, kernels.transpose(2, 3)):
            planes = conv2d(planes, kernel, groups=len(kernel))
    return planes.reshape(images.shape).contiguous(memory_format=torch.channels_last)
