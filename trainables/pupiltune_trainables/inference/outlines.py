"""From a region of pixels to polygons that are few-cornered enough to correct by hand."""

import cv2
import numpy as np
from scipy.spatial import KDTree

_TOLERANCE = 1.0  # pixels


def outlines(region: np.ndarray) -> list[np.ndarray]:
    """One ring [corners, 2] of x and y for each connected part. Specks and pinholes are left out."""
    # OpenCV traces pixels' centres and COCO means their corners, which tracing at twice the size gives.
    doubled = cv2.resize(region, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    traced, family = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    simple = (cv2.approxPolyDP((ring + 1) // 2, _TOLERANCE, closed=True).reshape(-1, 2) for ring in traced)
    rings = {index: ring for index, ring in enumerate(simple) if len(ring) >= 3}
    for index in list(rings):
        if (parent := family.reshape(-1, 4)[index, 3]) >= 0:
            hole = rings.pop(index)
            if parent in rings:
                rings[parent] = _with_hole(rings[parent], hole)
    return list(rings.values())


def _with_hole(ring: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """COCO has no holes, so the ring goes in along a cut of no width, round the hole, and out again."""
    distances, nearest = KDTree(ring).query(hole)
    inner = distances.argmin()
    outer = nearest[inner]
    return np.concatenate([ring[: outer + 1], hole[inner:], hole[: inner + 1], ring[outer:]])
