"""Times Dice and HD95 at 1024×768 against MedPy, and checks that the two agree.

python benchmarks/scoring.py [FOLDER_OF_LABEL_MASKS]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from medpy.metric import binary

from pupiltune_analysis.segmentation import score_image

HEIGHT, WIDTH = 768, 1024
FRAMES = 6
REPEATS = 3


def draw_eye(random: np.random.Generator) -> np.ndarray:
    """Iris, pupil, lens and an instrument that enters from the frame's edge."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    x, y, radius = (int(value) for value in random.uniform((430, 330, 240), (590, 440, 330)))
    for index, share in enumerate((1, 0.65, 0.45), start=1):
        cv2.ellipse(mask, (x, y), (int(radius * share * 1.05), int(radius * share)), 20, 0, 360, index, -1)
    cv2.line(mask, (WIDTH, int(random.uniform(0, HEIGHT))), (x, y), 4, 36)
    return mask


def warp(mask: np.ndarray, random: np.random.Generator, pixels: float, knots: int = 8) -> np.ndarray:
    """Moves the outlines by about so many pixels; more knots make them rougher."""
    shifts = random.normal(0, pixels, (2, knots, knots)).astype(np.float32)
    dy, dx = (cv2.resize(shift, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for shift in shifts)
    y, x = np.indices(mask.shape, dtype=np.float32)
    return cv2.remap(mask, x + dx, y + dy, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def scatter(mask: np.ndarray, random: np.random.Generator, share: float, size: int) -> np.ndarray:
    """Gives a share of the frame a random class, in squares of `size` pixels."""
    shape, block = (HEIGHT // size, WIDTH // size), np.ones((size, size), np.uint8)
    hit = np.kron(random.random(shape) < share, block)
    return np.where(hit, np.kron(random.integers(0, mask.max() + 1, shape, np.uint8), block), mask)


PREDICTIONS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "good": lambda mask, random: warp(mask, random, 3),
    "displaced": lambda mask, random: warp(mask, random, 40),
    "ragged": lambda mask, random: warp(mask, random, 6, knots=96),
    "blotched": lambda mask, random: scatter(warp(mask, random, 10), random, 0.05, 16),
    "speckled": lambda mask, random: scatter(warp(mask, random, 3), random, 0.02, 1),
    "untrained": lambda mask, random: scatter(mask, random, 1, 4),
}


def ours(prediction: np.ndarray, label: np.ndarray) -> list[tuple[float, float]]:
    rows = score_image(prediction, label, [str(index) for index in range(label.max() + 1)])
    return [(row["dice"], row["hd95"]) for row in rows if row["dice"] is not None and row["tp"] + row["fp"]]


def medpy(prediction: np.ndarray, label: np.ndarray) -> list[tuple[float, float]]:
    pairs = [(prediction == index, label == index) for index in range(1, label.max() + 1)]
    return [(binary.dc(a, b), binary.hd95(a, b)) for a, b in pairs if a.any() and b.any()]


def timed(score: Callable, pairs: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, np.ndarray]:
    """The least CPU time per frame in milliseconds, and the scores."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        values = [value for pair in pairs for value in score(*pair)]
        seconds.append(time.process_time() - start)
    return 1000 * min(seconds) / len(pairs), np.array(values)


def read_labels(folder: Path) -> list[np.ndarray]:
    masks = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(folder.rglob("*.png"))[:FRAMES])
    labels = [cv2.resize(mask, (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST) for mask in masks]
    return labels or sys.exit(f"{folder} holds no PNG masks. Name a folder of labels.")


def main() -> None:
    cv2.setNumThreads(1)
    random = np.random.default_rng(0)
    labels = read_labels(Path(sys.argv[1])) if sys.argv[1:] else [draw_eye(random) for _ in range(FRAMES)]
    print(f"{len(labels)} {'given' if sys.argv[1:] else 'generated'} labels, simulated predictions, one core")
    print(f"{'prediction':<12}{'MedPy ms':>10}{'ours ms':>10}{'ratio':>8}{'largest gap':>14}")
    for name, predict in PREDICTIONS.items():
        pairs = [(predict(label, random), label) for label in labels]
        (slow, expected), (fast, found) = timed(medpy, pairs), timed(ours, pairs)
        gap = np.abs(expected - found).max()
        print(f"{name:<12}{slow:>10.1f}{fast:>10.2f}{slow / fast:>7.1f}×{gap:>14.1e}", flush=True)
        if gap > 1e-6:
            sys.exit("The scores differ from MedPy's.")


if __name__ == "__main__":
    main()
