"""Times the scoring of 5,000 images' boxes with its bootstrap, and checks the scores against pycocotools.

python benchmarks/detection_scoring.py

The boxes are simulated: 12 classes of falling frequency, 3 true boxes and 100 predictions to an image.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from analysis.coco_oracle import coco_scores
from analysis.simulated_tasks import detected, detection_scores, random_boxes
from pupiltune_analysis.comparison import compare_scores
from pupiltune_analysis.grids import grid_of

IMAGES, PREDICTIONS, SEEDS = 5000, 100, 3
CLASSES = [f"lesion {number}" for number in range(12)]


@contextmanager
def timed(what: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(
        f"{what:<58}{time.perf_counter() - wall:6.1f} s ({time.process_time() - cpu:.1f} s of CPU)",
        flush=True,
    )


def main() -> None:
    random, shares = np.random.default_rng(0), 1 / np.arange(1, len(CLASSES) + 1)
    truths = [random_boxes(random, random.integers(0, 7), shares / shares.sum()) for _ in range(IMAGES)]

    def model(skill: float) -> list:
        return [detected(random, own, skill, len(CLASSES), PREDICTIONS - 2 * len(own.ids)) for own in truths]

    predictions = model(0)
    with timed("pycocotools, one model, all areas only, no bootstrap"):
        expected, _ = coco_scores(truths, predictions, len(CLASSES))
    with timed("ours, one model"):
        grid = grid_of(detection_scores(truths, predictions, CLASSES))
        gap = max(abs(grid.by_seed(metric, None)[0] - value) for metric, value in expected.items())
    with timed("its 1,000 resamples"):
        grid.contrast(grid, "map", None)
    a, b = (
        pa.concat_tables(detection_scores(truths, model(skill), CLASSES, seed=seed) for seed in range(SEEDS))
        for skill in (0.1, 0)
    )
    with timed(f"compare, two models of {SEEDS} seeds: every metric and class"):
        compare_scores(*(scores.drop_columns("tag_lesions") for scores in (a, b)))
    print(f"mAP {expected['map']:.4f}; the largest gap to pycocotools in mAP, AP50 and AR: {gap:.1e}")
    if gap > 1e-6:
        sys.exit("The scores differ from pycocotools'.")


if __name__ == "__main__":
    main()
