"""A trial's private memory with 4,000 and with 40,000 unlabelled frames packed. The frames are synthetic.

Private means anonymous pages (Linux's RssAnon): the pack's pages belong to the file, and all trials share them.
"""

import argparse
import re
import threading
import time
from pathlib import Path

import cv2
import numpy as np

from harness import in_own_process, job_of, workspace


def add_pool(folder, numbers):
    for number in numbers:
        blotches = np.random.default_rng(number).integers(0, 256, (12, 16, 3), np.uint8)
        cv2.imwrite(
            str(folder / f"train/images/video{100 + number // 100}_{number}.jpg"),
            cv2.resize(blotches, (64, 48)),
        )


def peak_private_megabytes(job):
    from pupiltune.execution.layout import local_layout
    from pupiltune_trainables.run import carry_out

    readings = []

    def watch():
        while True:
            readings.append(
                int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024
            )
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    list(carry_out(job, local_layout(job.config.train).claim(job.config.train)))
    return max(readings)


def main(options):
    from pupiltune_trainables.data.synthetic import write_videos

    values = {"data.size": options.size, "model.encoder": "resnet18", "model.pretrained": False}
    values |= {"train.steps": 20, "train.batch_size": 8}
    peaks = []
    with workspace() as scratch:
        write_videos(scratch / "data", videos={"train": 2, "val": 1}, frames=8, shape=(96, 128))
        for start, count in ((0, 4_000), (4_000, 40_000)):
            add_pool(scratch / "data", range(start, count))
            job = job_of("mean-teacher", scratch / "data", scratch / f"run{count}", values)
            job.prepare()
            peaks.append(in_own_process(peak_private_megabytes, job))
            print(f"{job.folder.record().frames['unlabeled']:,} unlabelled frames: {peaks[-1]:.0f} MB")
    print(f"{peaks[1] / peaks[0] - 1:+.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=128)
    main(parser.parse_args())
