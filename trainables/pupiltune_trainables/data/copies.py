"""Finds images that are copies of one another, also when re-encoded, resized, flipped or turned.

Three tests, each dearer than the last: a signature that no flip or turn changes, the correlation of the
coarse pattern in all eight positions, and the agreement of the finest detail. The last one tells a copy
from another picture of the same scene. Pictures without texture have no such detail, and must be all but equal.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from pupiltune_trainables.data.fitting import THUMBNAIL

LEAST_CORRELATION = 0.985
LEAST_AGREEMENT = 0.6
LEAST_TEXTURE = 1 / 3  # the share of pixels that differ from their neighbours by more than rounding
MOST_DIFFERENCE = 0.7  # grey levels, as a root mean square
MOST_TINT = 2.5  # levels of red, green or blue that re-encoding may add
LEAST_CONTRAST = 0.5  # grey levels; blank frames are alike without being copies
_BAND, _BLOCK = 12, 256

_waves = np.arange(_BAND)
_COSINES = np.cos(np.pi * np.outer(_waves, np.arange(THUMBNAIL) + 0.5) / THUMBNAIL).astype(np.float32)
# Every eye has the same broad shape, so the broadest waves count least.
_WEIGHTS = np.minimum(np.hypot(*np.meshgrid(_waves, _waves)) / 8, 1).astype(np.float32)
_UPPER = np.triu(np.ones((_BAND, _BAND), bool))

Thumbnails = Callable[[np.ndarray], np.ndarray]  # rows to uint8 [rows, THUMBNAIL, THUMBNAIL]


def find(
    thumbnails: Thumbnails, colours: np.ndarray, groups: np.ndarray, anchors: np.ndarray
) -> list[tuple[int, int]]:
    """Pairs of rows that join each image with its copies in other groups. One of each pair is an anchor.

    `colours` holds each row's mean red, green and blue.
    """
    rows = np.concatenate([np.flatnonzero(anchors), np.flatnonzero(~anchors)])
    anchor_blocks = [_signatures(thumbnails(block)) for block in _blocks(rows[: anchors.sum()])]
    sets, pairs = np.arange(len(groups)), []
    for number, block in enumerate(_blocks(rows)):
        signatures = _signatures(thumbnails(block))
        for others, theirs in zip(_blocks(rows), anchor_blocks[: number + 1], strict=False):
            others = others[: len(theirs)]
            near = (signatures @ theirs.T >= LEAST_CORRELATION) & (groups[block, None] != groups[others])
            near &= sets[block, None] != sets[others]
            if not near.any():
                continue
            others, near = others[near.any(0)], near[:, near.any(0)]
            candidates, suspects = _Pictures(thumbnails(others)), block[near.any(1)]
            for row, ours, close in zip(suspects, thumbnails(suspects), near[near.any(1)], strict=True):
                alike = np.abs(colours[others] - colours[row]).max(1) <= MOST_TINT
                for other in others[candidates.copies_of(ours, close & (sets[others] != sets[row]), alike)]:
                    if sets[other] != sets[row]:
                        sets[sets == sets[row]] = sets[other]
                        pairs.append((int(other), int(row)))
    return pairs


def in_sequence(thumbnails: Thumbnails, rows: np.ndarray) -> bool:
    """Whether pictures are much like the next and less like distant ones, as a video's or a volume's are."""
    if len(rows := rows[: 2 * _BLOCK]) < 20:
        return False
    patterns = _patterns(thumbnails(rows))
    near, far = ((patterns * np.roll(patterns, by, 0)).sum((1, 2)) for by in (1, len(rows) // 2))
    beyond_chance = np.mean(near > far) >= 0.5 + 1.5 / np.sqrt(len(rows))  # three standard errors
    return bool(np.median(near) >= 0.6 and beyond_chance)


def _blocks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))


def _patterns(thumbnails: np.ndarray) -> np.ndarray:
    """Cosine coefficients [n, band, band] of unit length; zero for a blank picture."""
    waves = _COSINES @ thumbnails.astype(np.float32) @ _COSINES.T * _WEIGHTS
    length = np.linalg.norm(waves, axis=(1, 2), keepdims=True)
    return np.where(length > LEAST_CONTRAST * THUMBNAIL**2 / 20, waves / np.maximum(length, 1), 0)


def _signatures(thumbnails: np.ndarray) -> np.ndarray:
    """A flip changes signs and a turn transposes, so signatures agree at least as well as patterns do."""
    sizes = np.abs(_patterns(thumbnails))
    swapped = sizes.transpose(0, 2, 1)
    return np.where(_UPPER, np.maximum(sizes, swapped), np.minimum(sizes, swapped)).reshape(len(sizes), -1)


class _Pictures:
    """Thumbnails, prepared to be compared with many others."""

    def __init__(self, thumbnails: np.ndarray) -> None:
        self.grey = thumbnails.astype(np.float32)
        self.patterns = _patterns(thumbnails).reshape(len(thumbnails), -1)
        details = np.array([(image - cv2.blur(image, (3, 3))).ravel() for image in self.grey])
        self.textured = (np.abs(details) > 0.5).mean(1) >= LEAST_TEXTURE
        # Clipped, so that a few strong edges in the same place do not outweigh all the rest.
        limit = np.maximum(2 * np.median(np.abs(details[:, ::3]), axis=1, keepdims=True), 1)
        details = np.clip(details, -limit, limit)
        self.details = details / np.maximum(np.linalg.norm(details, axis=1, keepdims=True), 1)

    def copies_of(self, thumbnail: np.ndarray, among: np.ndarray, same_colour: np.ndarray) -> np.ndarray:
        """A mask over these pictures, as the last two arguments are."""
        if not among.any():
            return among
        turned = _Pictures(
            np.stack([np.rot90(side, n) for side in (thumbnail, thumbnail.T) for n in range(4)])
        )
        fits = among[:, None] & (self.patterns @ turned.patterns.T >= LEAST_CORRELATION)
        textured = self.textured & turned.textured[0]
        agreement = self.details @ turned.details.T
        found = textured & (fits & (agreement >= LEAST_AGREEMENT)).any(1)
        for position, image in enumerate(turned.grey):
            for at in np.flatnonzero(fits[:, position] & same_colour & ~found):
                if textured[at]:  # so faintly, perhaps, that re-encoding has replaced much of the detail
                    allowed = MOST_DIFFERENCE * (
                        2 if agreement[at, position] >= LEAST_AGREEMENT * 2 / 3 else 1
                    )
                    found[at] = cv2.norm(image, self.grey[at]) <= allowed * THUMBNAIL
                else:
                    found[at] = _same_shapes(image, self.grey[at])
        return found


def _same_shapes(one: np.ndarray, other: np.ndarray) -> bool:
    """Blurring cancels a JPEG's ripples along an edge, but not an edge that has moved."""
    difference = np.abs(cv2.GaussianBlur(one - other, (5, 5), 1))
    return bool(difference.mean() <= 1.25 and difference.max() <= max(3, 0.05 * np.ptp(one)))
