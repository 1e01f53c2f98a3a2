"""Named boxes on a picture."""

from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont


def draw_boxes(
    image: Image.Image, boxes: np.ndarray, names: list[str], colours: np.ndarray, *, shown_at: int = 400
) -> None:
    """Lines and names stay legible when the picture is scaled down to about `shown_at` pixels."""
    pen, unit = ImageDraw.Draw(image), max(1, round(max(image.size) / shown_at))
    for (left, top, right, bottom), name, colour in zip(boxes.tolist(), names, colours.tolist(), strict=True):
        pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, tuple(colour), unit + 1)
        place, font = (left + unit + 2, top + unit), _font(8 + 3 * unit)
        pen.text(place, name, "white", font, stroke_width=1, stroke_fill="black")


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's own, which has more letters than Pillow's."""
    return ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
