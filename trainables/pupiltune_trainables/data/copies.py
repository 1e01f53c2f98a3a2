"""Finds images that are copies of one another, also when re-encoded, resized, flipped or turned.

Three tests, each dearer than the last: a signature that no flip or turn changes, the correlation of the
coarse pattern in all eight positions, and the agreement of the finest detail. The last one tells a copy
from another picture of the same scene.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from pupiltune_trainables.data.fitting import THUMBNAIL

LEAST_CORRELATION = 0.985
LEAST_AGREEMENT = 0.6
LEAST_CONTRAST = 0.5  # grey levels; blank frames are alike without being copies
_BAND, _BLOCK = 12, 256

_waves = np.arange(_BAND)
_COSINES = np.cos(np.pi * np.outer(_waves, np.arange(THUMBNAIL) + 0.5) / THUMBNAIL).astype(np.float32)
# Every eye has the same broad shape, so the broadest waves count least.
_WEIGHTS = np.minimum(np.hypot(*np.meshgrid(_waves, _waves)) / 8, 1).astype(np.float32)
_UPPER = np.triu(np.ones((_BAND, _BAND), bool))

Thumbnails = Callable[[np.ndarray], np.ndarray]  # rows to uint8 [rows, THUMBNAIL, THUMBNAIL]


def find(thumbnails: Thumbnails, groups: np.ndarray, anchors: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of rows that join each image with its copies in other groups. One of each pair is an anchor."""
    rows = np.concatenate([np.flatnonzero(anchors), np.flatnonzero(~anchors)])
    anchor_blocks = [_signatures(thumbnails(block)) for block in _blocks(rows[: anchors.sum()])]
    sets, pairs = np.arange(len(groups)), []
    for number, block in enumerate(_blocks(rows)):
        signatures = _signatures(thumbnails(block))
        for others, theirs in zip(_blocks(rows), anchor_blocks[: number + 1], strict=False):
            others = others[: len(theirs)]
            near = signatures @ theirs.T >= LEAST_CORRELATION
            for at in np.flatnonzero(near.any(1)):
                row, candidates = block[at], others[near[at]]
                candidates = candidates[(groups[candidates] != groups[row]) & (sets[candidates] != sets[row])]
                for other in _copies_among(row, candidates, thumbnails, sets):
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


def _copies_among(
    row: int, candidates: np.ndarray, thumbnails: Thumbnails, sets: np.ndarray
) -> Iterator[int]:
    if not len(candidates):
        return
    ours, theirs = thumbnails(np.array([row]))[0], thumbnails(candidates)
    positions = np.stack([np.rot90(side, turns) for side in (ours, ours.T) for turns in range(4)])
    correlations = np.einsum("nij,pij->np", _patterns(theirs), _patterns(positions))
    for at, position in np.argwhere(correlations >= LEAST_CORRELATION):
        if sets[candidates[at]] != sets[row] and _same_detail(positions[position], theirs[at]):
            yield candidates[at]


def _same_detail(one: np.ndarray, other: np.ndarray) -> bool:
    first, second = one.astype(np.float32), other.astype(np.float32)
    if np.sqrt(np.mean((first - second) ** 2)) <= 1:
        return True
    # Clipped, so that a few strong edges in the same place do not outweigh all the rest.
    details = [(image - cv2.blur(image, (3, 3))).ravel() for image in (first, second)]
    limit = max(float(np.median(np.abs(details))) * 2, 1)
    a, b = np.clip(details, -limit, limit)
    return bool(a @ b >= LEAST_AGREEMENT * np.linalg.norm(a) * np.linalg.norm(b))
