"""PNG, JPEG, TIFF, BMP and WebP pictures, as upright 8-bit RGB."""

import io
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from pupiltune_trainables.data import limits
from pupiltune_trainables.data.formats.reading import reading

ENDINGS = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp"}
JPEG = ("JPEG", "MPO")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
_DAMAGED = "it is damaged or cut short"
_REDUCED = {8: cv2.IMREAD_REDUCED_GRAYSCALE_8, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4}
_REDUCED[2] = cv2.IMREAD_REDUCED_GRAYSCALE_2  # these flags give only the scale; colour is a flag of its own


class Picture(NamedTuple):
    pixels: np.ndarray  # uint8 [h, w, 3]; may be smaller than the file's own size below
    height: int
    width: int


def open_header(content: bytes, path: str) -> ImageFile.ImageFile:
    """Checks the limits before any pixel is decoded."""
    try:
        header = Image.open(io.BytesIO(content), formats=_FORMATS)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise limits.too_many_pixels(path) from None
    except Image.UnidentifiedImageError:
        raise ValueError(f"its {len(content):,} bytes are not PNG, JPEG, TIFF, BMP or WebP") from None
    limits.check_pixels(header.height, header.width, path)
    if header.format == "TIFF" and getattr(header, "is_animated", False):
        raise ValueError("it has several pages, and each must be a file of its own")
    return header


def decode(content: bytes, path: str, at_least: int | None = None) -> Picture:
    """A JPEG is decoded at a half, quarter or eighth if each side keeps `at_least` pixels."""
    with reading(path, "images"):
        header = open_header(content, path)
        scale = 1
        if at_least and header.format in JPEG:
            scale = next((scale for scale in _REDUCED if min(header.size) >= scale * at_least), 1)
        flags = cv2.IMREAD_COLOR_RGB | _REDUCED.get(scale, cv2.IMREAD_ANYDEPTH)
        if header.format == "TIFF":  # OpenCV lacks several of its compressions and colour spaces
            pixels = _decode_tiff(header, content)
        else:
            pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
        if pixels is None:
            raise ValueError(_DAMAGED)
        height, width = pixels.shape[:2]
        if scale > 1:
            turned = header.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            height, width = header.size if turned else header.size[::-1]
        return Picture(eight_bits(pixels), height, width)


def encoded(picture: np.ndarray, ending: str) -> bytes:
    """Of an RGB image, or a mask."""
    return cv2.imencode(ending, picture[..., ::-1] if picture.ndim == 3 else picture)[1].tobytes()


def has_deep_colour(header: ImageFile.ImageFile) -> bool:
    """Pillow keeps only the upper byte of these."""
    return header.mode in ("RGB", "RGBA") and bool(header.tile) and ";16" in str(header.tile[0].args)


def deep_colour(content: bytes) -> np.ndarray:
    deep = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if deep is None:
        raise ValueError(_DAMAGED)
    return np.ascontiguousarray(deep[..., ::-1])


def _decode_tiff(header: ImageFile.ImageFile, content: bytes) -> np.ndarray | None:
    if has_deep_colour(header):
        return deep_colour(content)
    if header.mode.startswith(("I", "F")):
        return np.dstack([np.asarray(header)] * 3)
    return np.asarray(header.convert("RGB"))


def eight_bits(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    if not 0 <= low <= high <= 65535:
        raise ValueError(f"its values run from {low} to {high}, and must lie within 0 to 65535")
    # Cameras save 12 bits in 16-bit files, which would otherwise come out nearly black.
    whites = (1, 255, 4095, 65535) if pixels.dtype.kind == "f" else (255, 4095, 65535)
    white = next(white for white in whites if high <= white)
    return np.rint(pixels.astype(np.float32) * (255 / white)).astype(np.uint8)
