"""Draws cataract-like surgery videos with exact labels, for the demo, the tests and the benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pupiltune_trainables.data.generated_files import write_dataset_yaml, write_png

CLASSES = ["background", "iris", "pupil", "lens", "instrument"]
_IRIS_COLOURS = np.array([(112, 72, 40), (84, 116, 140), (96, 110, 66), (70, 46, 32)])


@dataclass(frozen=True)
class _Video:
    """What stays the same through one surgery: the eye and the lighting."""

    iris: np.ndarray
    reflex: np.ndarray
    radius: float
    dilation: float
    light: np.ndarray
    light_slope: np.ndarray

    @classmethod
    def draw(cls, random: np.random.Generator) -> "_Video":
        return cls(
            iris=random.dirichlet([0.5] * len(_IRIS_COLOURS)) @ _IRIS_COLOURS,
            reflex=np.array([190, 70, 30]) * random.uniform(0.7, 1.15, 3),
            radius=random.uniform(0.34, 0.44),
            dilation=random.uniform(0.62, 0.74),
            light=random.uniform(0.7, 1.15) * random.uniform(0.9, 1.1, 3),
            light_slope=random.uniform(-0.4, 0.4, 2),
        )

    def frame(
        self, shape: tuple[int, int], progress: float, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """An RGB image and its mask. The lens goes in halfway through."""
        height, width = shape
        rows, columns = np.ogrid[:height, :width]
        centre, radius = random.normal(0, 0.05, 2), self.radius * random.uniform(0.93, 1.07)
        y = ((rows - height / 2) / height - centre[0]).astype(np.float32)
        x = ((columns - width / 2) / height - centre[1]).astype(np.float32)
        mask = np.zeros(shape, np.uint8)
        distance, pupil = np.hypot(y, x), radius * self.dilation
        mask[distance < radius], mask[distance < pupil] = 1, 2
        if progress >= 0.5:
            shift = random.normal(0, 0.015, 2)
            mask[(np.hypot(y - shift[0], x - shift[1]) < 0.68 * pupil) & (mask == 2)] = 3
        for _ in range(random.choice(3, p=[0.15, 0.55, 0.3])):
            angle, tip, half_width = (
                random.uniform(0, 2 * np.pi),
                random.uniform(-0.05, 0.15),
                random.uniform(0.03, 0.05),
            )
            along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
            mask[(along > tip) & (abs(across) < half_width + 0.04 * (along - tip))] = 4
        steel = np.array([150, 158, 168]) * random.uniform(0.8, 1.2)
        colours = np.array(
            [(222, 176, 164), self.iris, self.reflex, 0.8 * self.reflex + (50, 70, 50), steel], np.float32
        )
        fibres = 0.16 * np.sin(41 * np.arctan2(y, x)) * (mask == 1)
        blotches = cv2.resize(random.normal(0, 0.07, (9, 12)), (width, height), interpolation=cv2.INTER_CUBIC)
        shading = 1 + fibres + blotches + self.light_slope[0] * y + self.light_slope[1] * x
        image = colours[mask] * (shading[..., None] * self.light).astype(np.float32)
        for glint in random.normal(0, 0.08, (2, 2)):
            image[np.hypot(y - glint[0], x - glint[1]) < 0.015] = 255
        image = cv2.GaussianBlur(image, (0, 0), height / 250) + 3 * random.standard_normal(
            image.shape, np.float32
        )
        return image.clip(0, 255).astype(np.uint8), mask


def write_videos(
    folder: Path,
    *,
    videos: dict[str, int],
    frames: int,
    shape: tuple[int, int],
    labeled_every: int = 1,
    seed: int = 0,
) -> None:
    """`videos` counts them per split. Of the training frames, one in `labeled_every` gets its label."""
    splits = [split for split, count in videos.items() for _ in range(count)]
    for number, split in enumerate(splits, 1):
        random = np.random.default_rng([seed, number])
        video = _Video.draw(random)
        for kind in ("images", "labels"):
            (folder / split / kind).mkdir(parents=True, exist_ok=True)
        for index in range(frames):
            image, mask = video.frame(shape, (index + 0.5) / frames, random)
            name = f"video{number:02}_{index:04}.png"
            write_png(folder / split / "images" / name, image)
            if split != "train" or index % labeled_every == 0:
                write_png(folder / split / "labels" / name, mask)
    write_dataset_yaml(folder, {"classes": CLASSES})
