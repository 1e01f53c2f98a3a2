"""The files that the generators of synthetic data write."""

from pathlib import Path
from typing import Any

import numpy as np

from pupiltune_spaces.files import dump_yaml, write_text
from pupiltune_trainables.data.formats.images import encoded


def write_png(path: Path, picture: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encoded(picture, ".png"))


def write_dataset_yaml(folder: Path, keys: dict[str, Any]) -> None:
    write_text(folder / "dataset.yaml", "# Synthetic frames, drawn by pupiltune.\n" + dump_yaml(keys))
