"""Times packing against bare decoding, and measures reopening and memory at 4,000 and 40,000 frames.

    python benchmarks/packing.py [FOLDER]

FOLDER is any labelled dataset. Its frames are turned and shifted into as many 1024×768 frames as the timings
need; without it, frames are generated. The 40,000 are always small generated frames, to spare the disk.
Memory is read from /proc, so this runs on Linux.
"""

import argparse
import multiprocessing
import os
import pickle
import re
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image

from pupiltune_spaces.data import DataSettings
from pupiltune_trainables.data.dataset import open_dataset, with_dataset_yaml
from pupiltune_trainables.data.selection import select_frames

CORES, SIZE, REPEATS = cv2.getNumberOfCPUs(), (1024, 768), 2
Pair = tuple[np.ndarray, np.ndarray]


def generated(number: int, size: tuple[int, int]) -> Pair:
    """Smooth colour with sensor noise, and a disc to label."""
    rng = np.random.default_rng(number)
    image = cv2.resize(rng.integers(0, 240, (12, 16, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    mask = cv2.circle(np.zeros(size[::-1], np.uint8), (size[0] // 2, size[1] // 2), size[1] // 4, 1, -1)
    return cv2.add(image, rng.integers(0, 8, image.shape, np.uint8)), mask


def originals(folder: Path | None) -> list[Pair]:
    if folder is None:
        return [generated(number, SIZE) for number in range(16)]
    dataset = open_dataset(DataSettings(**with_dataset_yaml({"path": folder, "size": SIZE[::-1]})))
    rows = np.flatnonzero(dataset.frames["labeled"].to_numpy())[:16]
    return list(zip(dataset.images(rows)[..., ::-1], (dataset.masks(rows) == 1).view(np.uint8), strict=True))


def moved(pairs: list[Pair], number: int) -> Pair:
    rng = np.random.default_rng(number)
    turn = cv2.getRotationMatrix2D(
        rng.uniform(300, 500, 2).tolist(), rng.uniform(0, 360), rng.uniform(1, 1.3)
    )
    image, mask = pairs[number % len(pairs)]
    return (
        cv2.warpAffine(image, turn, SIZE, borderMode=cv2.BORDER_REFLECT),
        cv2.warpAffine(mask, turn, SIZE, flags=cv2.INTER_NEAREST),
    )


def write_frames(folder: Path, frame: Callable[[int], Pair], total: int, labeled: int, ending: str) -> Path:
    def write(number: int) -> None:
        image, mask = frame(number)
        name = f"case{number % 20 if number < labeled else 100 + number // 40}_{number}"
        cv2.imwrite(str(folder / "images" / f"{name}{ending}"), image)
        if number < labeled:
            cv2.imwrite(str(folder / "labels" / f"{name}.png"), mask)

    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    on_all_cores(write, range(total))
    return folder


def write_videos(folder: Path, pairs: list[Pair]) -> Path:
    """A minute of H.264 at the size of Cataract-1K's videos, several times over."""
    write_frames(folder, lambda number: generated(number, (96, 72)), 3, 3, ".png")
    with av.open(folder / "case100.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=512, height=324)
        for number in range(25 * 60):
            if number % 125 == 0:
                scene = cv2.resize(moved(pairs, number // 125)[0], (512, 324), interpolation=cv2.INTER_AREA)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, number % 125, 1), "bgr24")))
        file.mux(stream.encode())
    for copy in range(1, 4 * CORES):
        shutil.copy(folder / "case100.mp4", folder / f"case{100 + copy}.mp4")
    return folder


def on_all_cores(work: Callable[[Any], Any], inputs: Any) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        for _ in pool.map(work, inputs):
            pass


def decode_video(path: Path) -> None:
    with av.open(path) as file:
        for _ in file.decode(video=0):
            pass


def seconds(work: Callable[..., Any], *arguments: Any) -> tuple[float, float]:
    """On the clock, and of CPU time, which other programs disturb less."""
    start, used = time.perf_counter(), time.process_time()
    work(*arguments)
    return time.perf_counter() - start, time.process_time() - used


def compare(title: str, folder: Path, cache: Path) -> None:
    """The yardstick only decodes, and is the faster library's better turn."""
    videos, files = sorted(folder.glob("*.mp4")), sorted(folder.glob("*/*"))
    decoders = {"OpenCV": lambda path: cv2.imread(str(path), cv2.IMREAD_UNCHANGED)}
    decoders["Pillow"] = lambda path: np.asarray(Image.open(path))
    times: dict[str, list[tuple[float, float]]] = {}
    for _ in range(REPEATS):
        for name, decode in ({"PyAV": decode_video} if videos else decoders).items():
            times.setdefault(name, []).append(seconds(on_all_cores, decode, videos or files))
        shutil.rmtree(cache, ignore_errors=True)
        times.setdefault("pack", []).append(seconds(open_dataset, DataSettings(path=folder)))
    best = {name: np.min(turns, axis=0).tolist() for name, turns in times.items()}
    packing, packing_cpu = best.pop("pack")
    bare, library = min((clock, name) for name, (clock, _) in best.items())
    ratios = f"{packing / bare:.2f}× ({packing_cpu / min(cpu for _, cpu in best.values()):.2f}× in CPU time)"
    print(f"  {title}: {packing:.2f} s against {bare:.2f} s ({library}), {ratios}", flush=True)
    shutil.rmtree(folder)


def private_megabytes() -> float:
    return int(re.findall(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def opening(settings: DataSettings) -> tuple[float, float, bytes]:
    start = time.perf_counter()
    dataset = open_dataset(settings)
    return (
        time.perf_counter() - start,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        pickle.dumps(dataset),
    )


def reading(pickled: bytes, settings: DataSettings) -> float:
    """What a trial does with the data: select, then gather every frame in random batches."""
    dataset = pickle.loads(pickled)
    pool = np.random.default_rng(0).permutation(select_frames(dataset, settings, 0).unlabeled)
    for start in range(0, len(pool), 24):
        dataset.images(pool[start : start + 24])
    return private_megabytes()


def in_fresh_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(work, arguments)


def scale(scratch: Path, total: int) -> None:
    folder = write_frames(
        scratch / str(total), lambda number: generated(number, (96, 72)), total, 400, ".jpg"
    )
    settings = DataSettings(path=folder, size=64)
    _, peak, pickled = in_fresh_process(opening, settings)
    reopening = min(in_fresh_process(opening, settings)[0] for _ in range(REPEATS))
    print(
        f"  {total:,} frames: reopened in {reopening:.2f} s; peak memory of packing {peak:.0f} MB; "
        f"private memory of a reader {in_fresh_process(reading, pickled, settings):.1f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--only", choices=["speed", "scale"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch, cache = Path(temporary), Path(temporary) / "cache"
        os.environ["PUPILTUNE_CACHE"] = str(cache)
        if arguments.only != "scale":
            pairs = originals(arguments.folder)
            origin = f"made from {arguments.folder.name}" if arguments.folder else "generated"
            print(f"Packing to 256×256 with the leak check, on {CORES} cores; frames {origin}.")
            for title, total, labeled, ending in [
                ("300 labelled PNG frames", 300, 300, ".png"),
                ("1,200 JPEG frames, 80 labelled", 1200, 80, ".jpg"),
            ]:
                folder = write_frames(scratch / "frames", lambda n: moved(pairs, n), total, labeled, ending)
                compare(title, folder, cache)
            compare(f"{4 * CORES} minutes of video", write_videos(scratch / "videos", pairs), cache)
        if arguments.only != "speed":
            print("Generated 96×72 frames, 400 of them labelled, packed to 64×64.")
            for total in (4_000, 40_000):
                scale(scratch, total)


if __name__ == "__main__":
    main()
