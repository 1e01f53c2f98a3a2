"""Each command and its Python function, for each task, on a small and a ten times larger generated dataset.

A command starts a fresh process. The functions share one, which has already imported the libraries, so the gap is what
starting costs. The floor of `evaluate` and `predict` is decoding the test images and putting them through the network.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import time

import cv2
import torch

import pupiltune
from harness import workspace
from pupiltune_trainables.data.generated_lesions import write_lesions, write_scans
from pupiltune_trainables.data.synthetic import write_videos
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.run_folder import RunFolder
from pupiltune_trainables.weights import trained_network

SHAPE, SIZE = (480, 640), 128
SETTINGS = [f"data.size={SIZE}", "model.encoder=resnet18", "model.pretrained=false", "train.batch_size=4"]
SETTINGS += ["train.steps=4", "train.validations=1"]
PRESETS = {
    "segmentation": "weak-to-strong",
    "detection": "lesion-detection",
    "classification": "classification",
}
PREDICTIONS = {"segmentation": "masks", "detection": "results.json"}


def write_data(task, folder, count):
    """`count` test images, as many for training, and 10 for validation."""
    images = {"train": count, "val": 10, "test": count}
    common = {"shape": SHAPE, "labeled_every": 2, "seed": 7}
    if task == "segmentation":
        write_videos(folder, videos={split: n // 5 for split, n in images.items()}, frames=5, **common)
    elif task == "detection":
        write_lesions(folder, images=images, **common)
    else:
        write_scans(folder, patients=images, scans=1, **common)


def calls(task, data, out):
    """By title: the function's name, its arguments and its options."""
    run, scores, images = out / "run", out / "scores.parquet", data / "test"
    listed = {
        "data check": ("data_check", [data], {"overrides": SETTINGS[:1], "sheet": out / "sheet.png"}),
        "train": ("train", [PRESETS[task]], {"data": data, "out": run, "overrides": SETTINGS}),
        "status": ("status", [run], {}),
        "evaluate": ("evaluate", [run], {"data": data, "out": scores}),
        "compare": ("compare", [run, scores], {}),
        "predict": ("predict", [run, images], {"out": out / "found", "coco": task == "detection"}),
        "export": ("export", [run], {"out": out / "model.onnx"}),
    }
    if task in PREDICTIONS:
        labels = images / "labels" if task == "segmentation" else data
        listed["score"] = ("score", [out / "found" / PREDICTIONS[task], labels], {})
    if task == "segmentation":
        listed["suggest"] = ("suggest", [run], {"out": out / "next", "frames": 5})
    return listed


def as_command(name, arguments, options, status=0):
    words = [*name.split("_"), *arguments, *options.get("overrides", [])]
    for key, value in options.items():
        if key != "overrides" and value is not False:
            words += [f"--{key}"] if value is True else [f"--{key}", value]
    done = subprocess.run(
        [sys.executable, "-m", "pupiltune", *map(str, words)], capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr


def as_function(name, arguments, options):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        getattr(pupiltune, name)(*arguments, **options)


@torch.no_grad()
def bare(network, files):
    for start in range(0, len(files), 8):
        frames = [cv2.resize(cv2.imread(str(file)), (SIZE, SIZE)) for file in files[start : start + 8]]
        network(torch.stack(list(map(torch.from_numpy, frames))).permute(0, 3, 1, 2).float())


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_task(task, counts):
    rows = {}
    for count in counts:
        for way in (as_command, as_function):
            with workspace() as scratch:
                write_data(task, data := scratch / "data", count)
                (out := scratch / "out").mkdir()
                for title, call in calls(task, data, out).items():
                    rows.setdefault(title, []).append(seconds(way, *call))
                network = trained_network(
                    RunFolder(out / "run"), Hardware(torch.device("cpu"), False, 1)
                ).eval()
                files = [file for file in (data / "test").rglob("*.png") if file.parent.name != "labels"]
                rows.setdefault("floor", []).append(seconds(bare, network, files))
    for title, times in rows.items():
        print(f"{task:15}{title:12}", *(f"{each:6.2f}" for each in times), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="*", choices=PRESETS, default=list(PRESETS))
    parser.add_argument("--images", type=int, nargs="+", default=[20, 200])
    options = parser.parse_args()
    mistake = ("search", ["mean-teacher", "train.stpes=1"], {"data": ".", "out": "unused"}, 2)
    for title, call in {
        "--help": ("--help", [], {}),
        "presets": ("presets", [], {}),
        "a mistake": mistake,
    }.items():
        print(f"{title:27} {min(seconds(as_command, *call) for _ in range(3)):6.2f}")
    print(f"{'import torch':27} {seconds(subprocess.run, [sys.executable, '-c', 'import torch']):6.2f}")
    print(f"Seconds as a command and as a function, on {' and then '.join(map(str, options.images))} images:")
    for task in options.tasks:
        time_task(task, options.images)
