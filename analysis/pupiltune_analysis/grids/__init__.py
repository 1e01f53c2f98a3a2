"""One config's scores on one split, laid out by seed and image so that two sets pair by name."""

import pyarrow as pa

from pupiltune_analysis.grids.base import Grid
from pupiltune_analysis.grids.classification import ClassificationGrid
from pupiltune_analysis.grids.detection import DetectionGrid
from pupiltune_analysis.grids.segmentation import SegmentationGrid
from pupiltune_analysis.score_schema import task_of

__all__ = ["Grid", "grid_of"]


def grid_of(scores: pa.Table, *, per_volume: bool = False) -> Grid:
    """Only segmentation pools slices into volumes."""
    match task_of(scores.column_names):
        case "segmentation":
            return SegmentationGrid.of(scores, per_volume=per_volume)
        case "detection":
            return DetectionGrid.of(scores)
        case "classification":
            return ClassificationGrid.of(scores)
