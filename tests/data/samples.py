"""Small datasets, written as real files."""

import json
import zlib
from pathlib import Path
from typing import Any

import av
import numpy as np
import pytest
from PIL import Image

from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.dataset import Dataset, open_dataset, with_dataset_yaml

HEIGHT, WIDTH = 48, 64
CLASSES = ["background", "iris", "pupil"]
FRAMES = {
    "train": ["case1_01", "case1_02", "case2_01", "case2_02"],
    "val": ["case3_01"],
    "test": ["case4_01"],
}
ALL = [(split, name) for split, names in FRAMES.items() for name in names]


def _rng(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def picture(name: str, height: int = HEIGHT, width: int = WIDTH) -> np.ndarray:
    """Blotches that differ for each name."""
    blotches = Image.fromarray(_rng(name).integers(0, 256, (18, 24, 3), np.uint8))
    return np.array(blotches.resize((width, height), Image.Resampling.BICUBIC))


def boxes(name: str) -> list[tuple[str, int, int, int, int]]:
    """Class, x, y, width and height. Every format draws a box alike, and no flip or turn keeps these."""
    x, y = _rng(name).integers(2, 12, 2).tolist()
    return [("iris", x, y, 30, 20), ("pupil", x + 3, y + 2, 9, 6)]


def mask(name: str) -> np.ndarray:
    ids = np.zeros((HEIGHT, WIDTH), np.uint8)
    for title, x, y, width, height in boxes(name):
        ids[y : y + height, x : x + width] = CLASSES.index(title)
    return ids


def save(path: Path, content: Any, **options: Any) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray | Image.Image):
        image = Image.fromarray(np.ascontiguousarray(content)) if isinstance(content, np.ndarray) else content
        image.save(path, **options)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def add(folder: Path, name: str, label: np.ndarray | None = None, image: np.ndarray | None = None) -> None:
    save(folder / "images" / f"{name}.png", picture(name) if image is None else image)
    save(folder / "labels" / f"{name}.png", mask(name) if label is None else label)


def plain(root: Path) -> Path:
    for split, name in ALL:
        add(root / split, name)
    return root


def unsplit(root: Path, cases: int, frames: int = 2) -> Path:
    for case in range(cases):
        for frame in range(frames):
            add(root, f"case{case:03}_{frame}")
    return root


def polygon(title: str, exterior: list, interior: list | None = None) -> dict:
    points = {"exterior": exterior, "interior": interior or []}
    return {"classTitle": title, "geometryType": "polygon", "points": points}


def corners(x: int, y: int, width: int, height: int) -> list[list[int]]:
    """Of the outermost pixels."""
    right, bottom = x + width - 1, y + height - 1
    return [[x, y], [right, y], [right, bottom], [x, bottom]]


def add_supervisely(folder: Path, name: str, objects: list[dict]) -> None:
    save(folder / "img" / f"{name}.png", picture(name))
    save(
        folder / "ann" / f"{name}.png.json", {"size": {"height": HEIGHT, "width": WIDTH}, "objects": objects}
    )


def write_video(path: Path, pictures: list[np.ndarray], rate: int = 2, rotation: int = 0) -> Path:
    """Each picture lasts a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as file:
        height, width = pictures[0].shape[:2]
        stream = file.add_stream(
            "libx264", rate, {"crf": "10", "preset": "ultrafast"}, width=width, height=height
        )
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in pictures:
            for _ in range(rate):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())
    return path


def settings(path: Path, **keys: Any) -> DataSettings:
    return DataSettings.model_validate(with_dataset_yaml({"path": path, "size": (HEIGHT, WIDTH)} | keys))


def opened(path: Path, **keys: Any) -> Dataset:
    return open_dataset(settings(path, **keys))


def refusal(path: Path, **keys: Any) -> str:
    with pytest.raises(InputError) as raised:
        opened(path, **keys)
    return str(raised.value)


def column(dataset: Dataset, name: str) -> dict[str, Any]:
    """By image."""
    return dict(zip(dataset.frames["image"].to_pylist(), dataset.frames[name].to_pylist(), strict=True))


def row_of(dataset: Dataset, name: str) -> int:
    return dataset.frames["image"].to_pylist().index(name)


def label_of(dataset: Dataset, name: str) -> np.ndarray:
    return dataset.label(row_of(dataset, name))


def image_of(dataset: Dataset, name: str) -> np.ndarray:
    return dataset.images(np.array([row_of(dataset, name)]))[0]


def assert_is_the_sample(dataset: Dataset) -> None:
    assert dataset.classes == CLASSES
    assert column(dataset, "split") == {name: split for split, name in ALL}
    for _, name in ALL:
        np.testing.assert_array_equal(label_of(dataset, name), mask(name))
        np.testing.assert_array_equal(image_of(dataset, name), picture(name))
