"""Masks saved as pictures: grey, palette, 1-bit, 16-bit, RGB holding ids, or colours."""

import numpy as np
from PIL import ImageOps

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.findings import Problem
from pupiltune_trainables.data.formats import images
from pupiltune_trainables.data.formats.reading import reading
from pupiltune_trainables.data.items import Label
from pupiltune_trainables.data.layers import BLURRED, Canvas, Layer


def read(label: Label, canvas: Canvas) -> list[Layer]:
    with reading(label.path, "masks"):
        content = limits.read_bytes(label.path)
        image = images.open_header(content, label.path)
        if image.format in images.JPEG and canvas.threshold is None:
            raise Problem(BLURRED, f"{label.path} is a JPEG")
        if images.has_deep_colour(image):
            return canvas.mask_layers(images.deep_colour(content), label.path, value_name)
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "P" and canvas.threshold is None:
            palette = bytes(image.getpalette() or []).ljust(768, b"\0")
            return canvas.mask_layers(
                np.asarray(image), label.path, lambda at: f"{at[0]}#{palette[3 * at[0] :][:3].hex()}"
            )
        plain = {"1": "L", "P": "RGB", "CMYK": "RGB", "PA": "RGBA", "LA": "RGBA"}.get(image.mode)
        mask = np.asarray(image.convert(plain) if plain else image)
        return canvas.mask_layers(_without_alpha(mask), label.path, value_name)


def _without_alpha(mask: np.ndarray) -> np.ndarray:
    if mask.ndim == 2 or mask.shape[2] == 3:
        return mask
    colour, alpha = mask[..., :3], mask[..., 3:]
    if alpha.min() == alpha.max():
        return colour
    return colour * (alpha > 0) if colour.any() else alpha  # black paint on glass shows only in the alpha


def value_name(channels: list) -> str:
    if len(set(channels)) > 1:
        return "#" + "".join(f"{part if max(channels) < 256 else part >> 8:02x}" for part in channels)
    if channels[0] != int(channels[0]):
        raise ValueError(f"it holds {channels[0]}, and class ids are whole numbers")
    return str(int(channels[0]))
