"""HD95 as MedPy defines it, from boundary points instead of full distance transforms."""

import math

import cv2
import numpy as np
from scipy.spatial import cKDTree

_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_CELL = 6
# Putting two pixels at the corners of their cells moves them apart or together by less than this.
_CELL_ERROR = (_CELL - 1) * math.sqrt(2) + 0.01
# With fewer boundary points, measuring them all is quicker than first choosing among them.
_MANY_POINTS = 3000


def hd95(first: np.ndarray, second: np.ndarray) -> float:
    """The 95th percentile of both directions' boundary distances, pooled. Neither boolean mask is empty."""
    left, top, width, height = cv2.boundingRect((first | second).view(np.uint8))
    a, b = (_boundary(mask[top : top + height, left : left + width]) for mask in (first, second))
    count = a.shape[1] + b.shape[1]
    position = 0.95 * (count - 1)
    rank = int(position)
    from_a, from_b, nearer = a, b, 0
    if count > _MANY_POINTS:
        from_a, from_b, nearer = _near_rank(a, b, rank, (height, width))
    distances = np.sort(np.concatenate([_distances(from_a, b), _distances(from_b, a)]))
    low, high = distances[rank - nearer : rank - nearer + 2]
    return float(low + (high - low) * (position - rank))


def _boundary(mask: np.ndarray) -> np.ndarray:
    """Rows and columns (2 × n) of the pixels that have a side on the background or the image's edge."""
    inside = cv2.erode(mask.view(np.uint8), _CROSS, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    flat = np.flatnonzero(mask ^ inside.view(bool)).astype(np.int32)
    rows = flat // mask.shape[1]
    return np.stack([rows, flat - rows * mask.shape[1]])


def _distances(points: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if not points.size:
        return np.empty(0)
    return cKDTree(targets.T, 32, balanced_tree=False, compact_nodes=False).query(points.T)[0]


def _near_rank(
    a: np.ndarray, b: np.ndarray, rank: int, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, int]:
    """The points of each side whose distance could stand at `rank` or the next, and how many are nearer.

    Distances on a coarse grid have a known error, so most points need only be counted.
    """
    coarse = (shape[0] // _CELL + 1, shape[1] // _CELL + 1)
    cells_a, cells_b = ((p[0] // _CELL * coarse[1] + p[1] // _CELL).astype(np.intp) for p in (a, b))
    rough_a, rough_b = _cell_distances(cells_a, cells_b, coarse), _cell_distances(cells_b, cells_a, coarse)
    rough = np.sort(np.concatenate([rough_a, rough_b]))
    low, high = rough[rank] - 2 * _CELL_ERROR, rough[rank + 1] + 2 * _CELL_ERROR
    return (
        a[:, np.flatnonzero((rough_a >= low) & (rough_a <= high))],
        b[:, np.flatnonzero((rough_b >= low) & (rough_b <= high))],
        int(np.searchsorted(rough, low)),
    )


def _cell_distances(cells: np.ndarray, targets: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    free = np.ones(shape, np.uint8)
    free.ravel()[targets] = 0
    return cv2.distanceTransform(free, cv2.DIST_L2, cv2.DIST_MASK_PRECISE).ravel()[cells] * _CELL
