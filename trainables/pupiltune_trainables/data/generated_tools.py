"""Draws exoscope-like videos of moving tools with exact labels, under regular or fluorescent light."""

from itertools import product
from pathlib import Path

import cv2
import numpy as np

from pupiltune_analysis.csv_text import write_rows
from pupiltune_trainables.data.generated_files import write_dataset_yaml, write_png

CLASSES = ["background", "tool"]
SCENARIOS = list(product(["regular", "fluorescent"], ["one", "several"]))
_BLUE_LIGHT, _GLOW = np.array([0.16, 0.2, 1.0], np.float32), np.array([170, 20, 30], np.float32)
_DRIFT = 0.04  # of the height: how far the tissue moves


class ToolVideo:
    """One surgery. Frames that are close in time look alike, so it can be played."""

    def __init__(self, shape: tuple[int, int], light: str, tools: str, seed: int | list[int] = 0) -> None:
        self._shape, self._fluorescent = shape, light == "fluorescent"
        self._random = random = np.random.default_rng(seed)
        self._tissue, self._tumour = self._draw_tissue()
        self._brightness = random.uniform(0.75, 1.1)
        count = 1 if tools == "one" else random.integers(2, 4)
        self._angles = random.uniform(0, 2 * np.pi) + 2 * np.pi * np.arange(count) / (count + 0.5)
        self._half_widths = random.uniform(0.025, 0.045, count)
        self._jaws = random.random(count) < 0.4
        self._steels = np.array([140, 148, 156], np.float32) * random.uniform(0.65, 1.25, (count, 1))
        self._paces, self._phases = random.uniform(0.4, 1.3, (count, 4)), random.uniform(0, 7, (count, 4))

    def _blotches(self, cells: int) -> np.ndarray:
        noise = self._random.standard_normal((cells, cells), np.float32)
        return cv2.resize(noise, self._shape[::-1], interpolation=cv2.INTER_CUBIC)

    def _draw_tissue(self) -> tuple[np.ndarray, np.ndarray]:
        base = np.array([205, 135, 120], np.float32) * self._random.uniform(0.9, 1.1, 3).astype(np.float32)
        tissue = base * (1 + 0.1 * self._blotches(7) + 0.05 * self._blotches(40))[..., None]
        for cells, width, colour in [(9, 0.07, (150, 35, 35)), (5, 0.06, (105, 35, 55))]:
            vessels = np.exp(-np.square(self._blotches(cells) / width))[..., None]
            tissue += 0.8 * vessels * (np.array(colour, np.float32) - tissue)
        tissue[self._blotches(48) > 2.6] = 255  # wet tissue glints as steel does
        return tissue, (self._blotches(5) - 0.5).clip(0, 1)

    def frame(self, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """An RGB image and its mask."""
        height, width = self._shape
        drift = _DRIFT * height * np.sin(seconds * np.array([0.5, 0.8]))
        image, tumour = (
            cv2.warpAffine(layer, np.c_[np.eye(2), drift], (width, height), borderMode=cv2.BORDER_REFLECT)
            for layer in (self._tissue, self._tumour)
        )
        y = ((np.arange(height, dtype=np.float32) - height / 2) / height)[:, None]
        x = (np.arange(width, dtype=np.float32) - width / 2) / height
        mask = np.zeros(self._shape, np.uint8)
        for tool, moves in enumerate(np.sin(seconds * self._paces + self._phases).tolist()):
            angle, half_width = self._angles[tool] + 0.5 * moves[0], float(self._half_widths[tool])
            cos, sin = float(np.cos(angle)), float(np.sin(angle))
            along, across = x * cos + y * sin - 0.06 - 0.12 * moves[1], y * cos - x * sin - 0.15 * moves[2]
            if self._jaws[tool]:
                across, half_width = abs(across) - 0.04 - 0.02 * moves[3], 0.5 * half_width
            side = across / (half_width + 0.04 * along.clip(0))
            inside = (abs(side) < 1) & (along > -half_width * np.sqrt((1 - side**2).clip(0)))
            shine = (
                0.55 + 0.35 * np.sqrt(1 - side[inside] ** 2) + 0.6 * np.exp(-12 * (side[inside] - 0.3) ** 2)
            )
            image[inside], mask[inside] = shine[:, None] * self._steels[tool], 1
        if self._fluorescent:
            image = image.mean(2, keepdims=True) * _BLUE_LIGHT + (tumour * (mask == 0))[..., None] * _GLOW
        image *= (self._brightness * (1 - 0.6 * (x**2 + y**2)).clip(0.2))[..., None]
        image = cv2.GaussianBlur(image, (0, 0), height / 400)
        image = image + 3 * self._random.standard_normal(image.shape, np.float32)
        return image.clip(0, 255).astype(np.uint8), mask


def write_tool_videos(
    folder: Path,
    *,
    videos: dict[str, int],
    frames: int,
    shape: tuple[int, int],
    labeled_every: int = 1,
    seed: int = 0,
) -> None:
    """`videos` counts them per split and scenario. The manifest tags each frame with `light` and `tools`."""
    rows = [["image", "label", "group", "split", "light", "tools"]]
    plan = [(split, *scenario) for split, count in videos.items() for scenario in SCENARIOS * count]
    for number, (split, light, tools) in enumerate(plan, 1):
        video, group = ToolVideo(shape, light, tools, [seed, number]), f"video{number:02}"
        for index in range(frames):
            image, mask = video.frame(2.0 * index)
            file, label = (f"{kind}/{group}_{index:04}.png" for kind in ("images", "labels"))
            write_png(folder / file, image)
            if labeled := split != "train" or index % labeled_every == 0:
                write_png(folder / label, mask)
            rows.append([file, label if labeled else "", group, split, light, tools])
    with (folder / "manifest.csv").open("w", newline="", encoding="utf-8") as manifest:
        write_rows(manifest, rows)
    write_dataset_yaml(folder, {"classes": CLASSES})
