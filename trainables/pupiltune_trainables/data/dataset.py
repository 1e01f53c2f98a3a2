"""A user's data, checked and packed."""

import copy
import json
import tempfile
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data import index
from pupiltune_trainables.data.defaults import with_dataset_yaml
from pupiltune_trainables.data.findings import Findings
from pupiltune_trainables.data.fitting import Fitting, pick
from pupiltune_trainables.data.labeling import ENTRIES
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.data.pack import Shard, pack, pack_folder, plan, read_arrow
from pupiltune_trainables.data.scan import Scan, scan

__all__ = ["IGNORE", "Dataset", "open_dataset", "with_dataset_yaml"]

_OPEN_SHARDS = 128  # each holds a file descriptor
_LARGE_POOL, _VIDEO_COST = 3000, 300  # in images


def open_dataset(settings: DataSettings, *, progress: bool = False) -> "Dataset":
    """Scans and checks the data, and packs what is not packed yet. One InputError lists every problem."""
    if not settings.all_sources:
        raise InputError("No data folder is set. Give one with --data, or as data.path.")
    findings = Findings()
    scans = [scan(source, settings, findings) for source in settings.all_sources]
    return open_scans(scans, plan(scans, settings), settings, findings, progress=progress)


def open_scans(
    scans: list[Scan], shards: list[Shard], settings: DataSettings, findings: Findings, *, progress: bool
) -> "Dataset":
    try:
        folder = pack_folder() / index.key(scans, shards, settings, findings)
        pack_folder().mkdir(mode=0o700, parents=True, exist_ok=True)  # patients' images
        _check_labels_first(scans, shards, settings, findings, progress=progress)
        pack(shards, progress=progress)
        if findings.counts or not index.is_whole(folder):
            index.build(folder, scans, shards, settings, findings)
    except OSError as error:
        raise InputError(
            f"Packing into {pack_folder()} failed: {error}. "
            "Make room there, or set PUPILTUNE_CACHE to another folder."
        ) from None
    return Dataset(settings, folder.name, json.loads((folder / "about.json").read_bytes())["digest"])


def _check_labels_first(
    scans: list[Scan], shards: list[Shard], settings: DataSettings, findings: Findings, *, progress: bool
) -> None:
    """A mistake in the labels or splits must not wait for a large pool to be packed."""
    pool = [shard for shard in shards if not shard.items[0].label and not shard.is_packed()]
    if sum(_VIDEO_COST if shard.is_video else len(shard.items) for shard in pool) < _LARGE_POOL:
        return
    labeled = [shard for shard in shards if shard.items[0].label]
    pack(labeled, progress=progress)
    with tempfile.TemporaryDirectory(dir=pack_folder()) as scratch:
        try:
            index.build(Path(scratch), scans, labeled, settings, copy.deepcopy(findings))
        except InputError as error:
            raise InputError(f"{error}\nThe unlabelled frames are read once these are mended.") from None


@lru_cache(maxsize=_OPEN_SHARDS)
def _shard_pixels(path: Path, height: int, width: int) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, height, width, 3)


class Dataset:
    """A reference to memory-mapped files, so that it is cheap to send and all runs share its pages.

    Frames are addressed by their row in `frames`.
    """

    def __init__(self, settings: DataSettings, key: str, digest: str) -> None:
        self.digest = digest
        self.shape = settings.shape
        self._settings, self._key = settings, key
        self._fitting = Fitting.of(settings)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("digest", "shape", "_settings", "_key", "_fitting")}

    def __len__(self) -> int:
        return len(self.layout)

    @cached_property
    def _folder(self) -> Path:
        """If the cache was deleted, the data is packed again."""
        if not index.is_whole(pack_folder() / self._key):
            again = open_dataset(self._settings)
            if again.digest != self.digest:
                raise InputError(
                    f"The data in {self._settings.path} has changed since the study began. Start anew."
                )
            self._key = again._key
        return pack_folder() / self._key

    @cached_property
    def cached_files(self) -> list[Path]:
        """All that a run reads, in an order in which another machine can safely copy it."""
        shards = [self._folder.with_name(f"{key}.pixels") for key in self._about["shards"]]
        return shards + [self._folder / name for name in index.FILES]

    @cached_property
    def _about(self) -> dict[str, Any]:
        return json.loads((self._folder / "about.json").read_bytes())

    @cached_property
    def _entries(self) -> np.ndarray:
        return np.asarray(np.memmap(self._folder / "labels.bin", ENTRIES[self.task], "r"))

    def _entries_of(self, row: int) -> np.ndarray:
        frame = self.layout[row]
        if not frame["labeled"]:
            raise ValueError(f"Frame {self.frames['image'][row]} has no label.")
        return self._entries[frame["first_entry"] :][: frame["entries"]]

    @cached_property
    def layout(self) -> np.ndarray:
        """Numbers for each frame; `index.py` lists the fields."""
        return np.asarray(np.load(self._folder / "layout.npy", mmap_mode="r"))

    @cached_property
    def frames(self) -> pa.Table:
        """`image`, `group`, `volume`, `split`, `labeled`, `source`, and a manifest's tags."""
        return read_arrow(self._folder / "frames.arrow")

    @property
    def task(self) -> TaskName:
        return self._settings.task

    @property
    def first_class(self) -> int:
        """1 where class 0 is the background, and else 0."""
        return self._settings.first_class

    @property
    def classes(self) -> list[str]:
        return list(self._about["summary"]["classes"])

    @property
    def notes(self) -> list[str]:
        return list(self._about["summary"]["notes"])

    def summary(self) -> dict[str, Any]:
        return copy.deepcopy(self._about["summary"])

    def images(self, rows: np.ndarray) -> np.ndarray:
        """uint8 [rows, height, width, 3]."""
        gathered, shards = np.empty((len(rows), *self.shape, 3), np.uint8), self.cached_files
        for at, (shard, slot) in enumerate(
            self.layout[["shard", "slot"]][np.asarray(rows, np.intp)].tolist()
        ):
            gathered[at] = _shard_pixels(shards[shard], *self.shape)[slot]
        return gathered

    def masks(self, rows: np.ndarray) -> np.ndarray:
        """uint8 [rows, height, width]; IGNORE where ignored or padded, and all over an unlabelled frame."""
        gathered = np.full((len(rows), *self.shape), IGNORE, np.uint8)
        for mask, row in zip(gathered, rows, strict=True):
            if self.layout["labeled"][row]:
                covered = mask[self.window(row)]
                covered[:] = pick(self.label(row), covered.shape)
        return gathered

    def label(self, row: int) -> np.ndarray:
        """uint8 at the label's own resolution, after any crop."""
        frame, runs = self.layout[row], self._entries_of(row)
        return np.repeat(runs["value"], runs["length"]).reshape(frame["height"], frame["width"])

    def boxes(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """float32 [n, 4] left, top, right and bottom in the image's own pixels after any crop, and int64 [n] ids.

        An unlabelled frame has none.
        """
        boxes = self._entries_of(row) if self.layout["labeled"][row] else self._entries[:0]
        return boxes["corners"].copy(), boxes["class"].astype(np.int64)

    def fitted(self, row: int, boxes: np.ndarray) -> np.ndarray:
        """Boxes in an image's own pixels, moved into its packed frame."""
        (rows, columns), frame = self.window(row), self.layout[row]
        scale = [(columns.stop - columns.start) / frame["width"], (rows.stop - rows.start) / frame["height"]]
        return (boxes * (scale * 2) + [columns.start, rows.start] * 2).astype(np.float32)

    def class_ids(self, rows: np.ndarray) -> np.ndarray:
        """int64 [rows]; -1 for an unlabelled frame."""
        frames = self.layout[np.asarray(rows, np.intp)]
        return np.where(frames["labeled"], frames["shows"].argmax(1), -1).astype(np.int64)

    def tags(self, rows: np.ndarray) -> pa.Table:
        """What the scores may be broken down by, as text columns named `tag_...`."""
        rows = np.asarray(rows, np.intp)
        frames = self.frames.take(rows)
        tags = {"tag_source": frames["source"]} if len(self._settings.all_sources) > 1 else {}
        if self.task == "detection":
            kinds = np.array(["none", "single", "multiple"])[np.minimum(self.layout["entries"][rows], 2)]
            tags["tag_lesions"] = pa.array(kinds.tolist(), pa.string())
        for name in frames.column_names[frames.column_names.index("source") + 1 :]:
            tags[f"tag_{name.removeprefix('tag_')}"] = frames[name]
        return pa.table(tags)

    def window(self, row: int) -> tuple[slice, slice]:
        """The part of the packed image that the label covers."""
        return self._fitting.window(int(self.layout["height"][row]), int(self.layout["width"][row]))

    def scored_rows(self) -> np.ndarray:
        """For a model trained elsewhere: the labelled frames of the user's own test split, or else all."""
        tested = self.layout["labeled"] & self.layout["own_test"]
        return np.flatnonzero(tested if tested.any() else self.layout["labeled"])
