"""Decodes every frame once, into shards that all runs on a machine share.

A shard is a few hundred images or one video: `KEY.pixels` holds the raw frames and `KEY.arrow`, written last,
their records. The key covers the files' sizes and times, so a change or a kill costs only one shard.
"""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import cv2
import pyarrow as pa
import xxhash
from filelock import FileLock
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from pupiltune_spaces.data import DataSettings
from pupiltune_spaces.files import cache_folder, replacing
from pupiltune_trainables.data.decoding import RECORD, Decoded, Decoder
from pupiltune_trainables.data.fitting import Fitting
from pupiltune_trainables.data.items import Item
from pupiltune_trainables.data.scan import Scan

VERSION = 2  # raise it when the same files would be packed differently
USUAL_SHARD, LARGEST_SHARD = 512, 1024


def pack_folder() -> Path:
    return cache_folder().absolute() / "packs"


def read_arrow(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()


def write_arrow(path: Path, table: pa.Table) -> None:
    with replacing(path) as scratch, pa.ipc.new_file(str(scratch), table.schema) as file:
        file.write_table(table)


@dataclass
class Shard:
    source: int
    items: list[Item]
    decoder: Decoder

    @cached_property
    def key(self) -> str:
        key = xxhash.xxh3_128(repr((VERSION, self.decoder)).encode())
        for item in self.items:
            image = _stamp(item.path) if self.decoder.pixels or Path(item.path).exists() else item.path
            key.update(os.fsencode(image + (_stamp(item.label.path) if item.label else "")))
            key.update(repr((item.half, item.label and item.label.titles)).encode())
        return key.hexdigest()

    @property
    def is_video(self) -> bool:
        return self.items[0].video

    def item(self, slot: int) -> Item:
        return self.items[0 if self.is_video else slot]

    def file(self, ending: str) -> Path:
        return pack_folder() / f"{self.key}.{ending}"

    def records(self) -> pa.Table:
        return read_arrow(self.file("arrow"))

    def is_packed(self) -> bool:
        """A shard with a problem is read again: a missing extra or a network drive may have caused it."""
        try:
            records, size = self.records(), self.file("pixels").stat().st_size
        except (OSError, pa.ArrowInvalid):
            return False
        height, width = self.decoder.fitting.shape
        return records["rule"].null_count == len(records) and size == len(records) * height * width * 3

    def write(self, decode: Callable[[], Iterable[Decoded]]) -> None:
        with FileLock(self.file("lock")):
            if self.is_packed():  # by another process, while we waited
                return
            records = []
            self.file("pixels").unlink(missing_ok=True)
            with self.file("pixels").open("wb") as file:
                for pixels, record in decode():
                    file.write(pixels.data)
                    records.append(record)
            write_arrow(self.file("arrow"), pa.Table.from_pylist(records, RECORD))


def _stamp(path: str) -> str:
    status = os.stat(path)  # noqa: PTH116 - a Path for each file would double the time to reopen
    return f"{path}\0{status.st_size}\0{status.st_mtime_ns}\0{status.st_ctime_ns}\0"


def plan(scans: list[Scan], settings: DataSettings, *, pixels: bool = True) -> list[Shard]:
    fitting = Fitting.of(settings) if pixels else replace(Fitting.of(settings), shape=(1, 1))
    shards = []
    for number, found in enumerate(scans):
        source = found.source
        decoder = Decoder(
            fitting,
            source.crop,
            source.threshold,
            source.attribute,
            settings.video_seconds,
            settings.task,
            pixels,
        )
        labeled = _batches(item for item in found.items if item.label)
        unlabeled = _batches(item for item in found.items if not item.label and not item.video)
        videos = ([item] for item in found.items if item.video)
        shards += [Shard(number, items, decoder) for items in (*labeled, *unlabeled, *videos)]
    return shards


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Names decide where a shard ends, so that one more file does not shift all later shards."""
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == LARGEST_SHARD or zlib.crc32(item.file.encode()) % USUAL_SHARD == 0:
            yield batch
            batch = []
    if batch:
        yield batch


def pack(shards: list[Shard], *, progress: bool) -> None:
    """Threads are enough, since the decoders release the interpreter's lock."""
    if not (wanted := [shard for shard in shards if not shard.is_packed()]):
        return
    console = Console(stderr=True)
    shown = progress and console.is_terminal
    if progress and not shown:
        console.print(f"Packing {sum(len(shard.items) for shard in wanted):,} files.", highlight=False)
    bars = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not shown,
    )
    stills = [shard for shard in wanted if not shard.is_video]
    videos = [shard for shard in wanted if shard.is_video]
    cores, opencv_threads = cv2.getNumberOfCPUs(), cv2.getNumThreads()
    pool = ThreadPoolExecutor(cores)
    cv2.setNumThreads(1)
    try:
        with bars:
            task = bars.add_task(
                "Packing images", total=sum(len(s.items) for s in stills), visible=bool(stills)
            )
            for shard in stills:
                shard.write(lambda: _decode_stills(shard, pool, partial(bars.advance, task)))  # noqa: B023
            task = bars.add_task("Packing videos", total=len(videos), visible=bool(videos))
            for _ in pool.map(lambda shard: _write_video(shard, -(-cores // len(videos))), videos):
                bars.advance(task)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


def _decode_stills(
    shard: Shard, pool: ThreadPoolExecutor, advance: Callable[[int], None]
) -> Iterator[Decoded]:
    # Handing a small image between threads costs a good part of decoding it, so each task takes several.
    size = max(1, min(16, len(shard.items) // (8 * cv2.getNumberOfCPUs())))
    parts = [shard.items[start : start + size] for start in range(0, len(shard.items), size)]
    for decoded in pool.map(lambda part: [shard.decoder.still(item) for item in part], parts):
        advance(len(decoded))
        yield from decoded


def _write_video(shard: Shard, threads: int) -> None:
    """One thread for each video is cheapest, so a video gets more only where cores would stand idle."""
    shard.write(lambda: shard.decoder.video(shard.items[0], threads))
