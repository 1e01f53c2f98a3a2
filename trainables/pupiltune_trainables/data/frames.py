"""The packed frames that a study keeps, and what their labels hold."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.census import Census
from pupiltune_trainables.data.findings import Findings, count
from pupiltune_trainables.data.fitting import THUMBNAIL
from pupiltune_trainables.data.formats import video
from pupiltune_trainables.data.items import POOL, SPLITS, TEST, TRAIN, VAL, Frame, half_name, stem
from pupiltune_trainables.data.pack import Shard

MOST_EMPTY = 1 / 3


class PackedFrames:
    def __init__(self, shards: Sequence[Shard], settings: DataSettings, findings: Findings) -> None:
        self.records = lru_cache(maxsize=4)(lambda shard: shards[shard].records())
        self.frames: list[Frame] = []
        self.censuses = [Census() for _ in settings.all_sources]
        self.dropped = dict.fromkeys(["blank", "blurred", "repeated"], 0)
        self._settings, self._findings = settings, findings
        self._empty: list[Frame] = []
        colours = bytearray()
        for number, shard in enumerate(shards):
            kept_frames = list((self._of_video if shard.is_video else self._of_stills)(number, shard))
            of_slot = self.records(number)["colour"].to_pylist()
            colours += b"".join(of_slot[frame.slot] for frame in kept_frames)
            self.frames += kept_frames
        self.colours = np.frombuffer(colours, np.uint8).reshape(-1, 3).astype(np.int16)
        if videos := sum(shard.is_video for shard in shards):
            kept = count(sum(frame.item.video for frame in self.frames), "frame")
            dropped = ", ".join(f"{frames:,} {why}" for why, frames in self.dropped.items())
            findings.note(
                f"{count(videos, 'video')}, one frame every {settings.video_seconds:g} s: "
                f"{kept} kept; dropped {dropped}."
            )
        self._settle_empty()
        self._settle_splits()
        self._shards = np.array([frame.shard for frame in self.frames], np.int32)
        self._slots = np.array([frame.slot for frame in self.frames], np.int32)

    def thumbnails(self, rows: np.ndarray) -> np.ndarray:
        gathered = np.empty((len(rows), THUMBNAIL, THUMBNAIL), np.uint8)
        for shard in np.unique(shards := self._shards[rows]).tolist():
            gathered[shards == shard] = _thumbnails(self.records(shard))[self._slots[rows[shards == shard]]]
        return gathered

    def _of_stills(self, number: int, shard: Shard) -> Iterator[Frame]:
        records = self.records(number)
        columns = (records[name].to_pylist() for name in ("rule", "detail", "height", "names"))
        edges = records["edges"].chunk(0)
        has_pixels = self._settings.task == "segmentation"
        areas, starts = (
            _areas(edges.values) if has_pixels else [1] * len(edges.values),
            edges.offsets.to_pylist(),
        )
        for slot, (item, rule, detail, height, names) in enumerate(zip(shard.items, *columns, strict=True)):
            if rule:
                self._findings.problem(rule, detail)
            if height is None:
                continue
            name = stem(half_name(item.file, item.half))
            frame = Frame(item, shard.source, number, slot, name, item.label is not None, item.split)
            if item.label and names is not None:
                sizes = zip(names, areas[starts[slot] : starts[slot + 1]], strict=True)
                shown = {name: area for name, area in sizes if area}
                self.censuses[shard.source].add(frame.name, item.label, shown)
                if not shown:
                    self._empty.append(frame)
            yield frame

    def _of_video(self, number: int, shard: Shard) -> Iterator[Frame]:
        records, item = self.records(number), shard.items[0]
        if rule := records["rule"][-1].as_py():
            self._findings.problem(rule, records["detail"][-1].as_py())
            return
        faults = video.faults(
            _thumbnails(records), records["sharpness"].to_numpy(), self._settings.video_sharpness
        )
        for slot, (fault, time) in enumerate(zip(faults, records["time"].to_pylist(), strict=True)):
            if fault:
                self.dropped[fault] += 1
            else:
                yield Frame(item, shard.source, number, slot, f"{item.stem}_{time:09.3f}s", False, item.split)

    def _settle_empty(self) -> None:
        """Annotation tools list every image, so one without shapes may be empty or merely not done yet."""
        for number, source in enumerate(self._settings.all_sources):
            if not (empty := [frame for frame in self._empty if frame.source == number]):
                continue
            labeled = sum(frame.labeled for frame in self.frames if frame.source == number)
            which = (
                f"{len(empty):,} of {labeled:,} annotated images have no shapes, such as {empty[0].item.file}"
            )
            if source.empty is None and len(empty) > MOST_EMPTY * labeled:
                rule = "Images without shapes may be undone or empty. Set data.empty=unlabeled or background."
                self._findings.problem(rule, which)
            self._findings.note(f"{which}. They count as {source.empty or 'background'} (data.empty).")
            for frame in empty:
                frame.labeled = source.empty != POOL

    def _settle_splits(self) -> None:
        """Leaves a split only where the user chose it. Beside such splits, the rest is training data."""
        chosen = {frame.source for frame in self.frames if frame.labeled and frame.split in SPLITS}
        forced = [bool(source.split) for source in self._settings.all_sources]
        loose = []
        for frame in self.frames:
            if (self._settings.resplit or self._settings.split_rule) and not forced[frame.source]:
                frame.split = None
            elif frame.labeled and frame.split in (None, POOL):
                frame.split = TRAIN if frame.source in chosen else None
                loose += [frame.item.file] if frame.split else []
            elif not frame.labeled and frame.split not in (VAL, TEST):
                frame.split = None
        if loose:
            self._findings.note(
                f"In no split, and so used for training: {count(len(loose), 'labelled frame')}, such as {loose[0]}."
            )


def _areas(layers: pa.BinaryArray) -> list[int]:
    """The pixels in each layer of a shard."""
    _, offsets, content = layers.buffers()
    spans = np.frombuffer(content or b"", np.uint32).reshape(-1, 2)
    so_far = np.append(0, np.cumsum(spans[:, 1] - spans[:, 0], dtype=np.int64))
    return np.diff(so_far[np.frombuffer(offsets or bytes(4), np.int32) // 8]).tolist()


def _thumbnails(records: pa.Table) -> np.ndarray:
    content = records["thumbnail"].chunk(0).buffers()[1]
    return np.frombuffer(content, np.uint8, len(records) * THUMBNAIL**2).reshape(-1, THUMBNAIL, THUMBNAIL)
