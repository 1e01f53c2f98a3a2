"""The files that the generators of synthetic data write."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pupiltune_spaces.files import dump_yaml, write_text


def write_png(path: Path, picture: np.ndarray) -> None:
    """An RGB image, or a mask."""
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(".png", picture[..., ::-1] if picture.ndim == 3 else picture)[1].tofile(path)


def write_dataset_yaml(folder: Path, keys: dict[str, Any]) -> None:
    write_text(folder / "dataset.yaml", "# Synthetic frames, drawn by pupiltune.\n" + dump_yaml(keys))
