"""Named boxes on a picture."""

from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont


def draw_boxes(image: Image.Image, boxes: np.ndarray, names: list[str], colours: np.ndarray) -> None:
    pen, unit = ImageDraw.Draw(image), max(1, round(max(image.size) / 400))
    for (left, top, right, bottom), name, colour in zip(boxes.tolist(), names, colours.tolist(), strict=True):
        pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, tuple(colour), unit + 1)
        place, font = (left + unit + 2, top + unit), _font(8 + 3 * unit)
        pen.text(place, name, "white", font, stroke_width=1, stroke_fill="black")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own, which has more letters than Pillow's."""
    return ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
