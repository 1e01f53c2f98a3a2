"""Wall time from a cold start to the same validation Dice, for pupiltune's search and the baseline's.

Both search the space of `mean-teacher`, from the paper's settings, with pretrained weights.
The mark is the best Dice that the baseline reports, and each side's time ends when it first reports that much.
pupiltune gives up, with a ratio of 0, once it has taken as long as the baseline did.
The preset's second trial is a hand-picked one, which the baseline lacks. So pupiltune runs without it, and then with it.
"""

import argparse
import math
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import baseline_search, frames, in_own_process, workspace

STARTS = {"same start": {"search.first": "[]"}, "preset": {}}


def with_few_labels(data, parts, folder):
    """The same data, with only those training labels whose names hold one of `parts`."""
    for file in data.glob("*/*/*"):
        split, kind, name = file.parts[-3:]
        if (split, kind) != ("train", "labels") or any(part in name for part in parts):
            (folder / split / kind).mkdir(parents=True, exist_ok=True)
            (folder / split / kind / name).symlink_to(file)
    return folder


def theirs(config):
    """The time and the Dice of each validation."""
    results = baseline_search(config, first=[{}], first_rung=math.ceil(config["steps"] / 4))
    return [(result["timestamp"], result["dice"]) for result in results]


def ours(config, mark, deadline, extra):
    """Likewise, of the command, which is interrupted once it has reached the mark or the deadline."""
    from pupiltune_trainables.run_folder import RunFolder

    values = {
        "data.size": config["size"],
        "model.encoder": config["encoder"],
        "train.batch_size": config["batch_size"],
        "train.steps": config["steps"],
        "train.seed": config["seed"],
        "search.seed": config["seed"],
        "search.trials": 1000,
        "search.baseline": "null",
    } | extra
    words = ["search", "mean-teacher", "--data", config["data"], "--out", config["out"]]
    words += [f"{key}={value}" for key, value in values.items()]
    seen = {}
    with subprocess.Popen([sys.executable, "-m", "pupiltune", *map(str, words)]) as command:
        while time.time() < deadline and all(dice < mark for _, dice in seen.values()):
            time.sleep(0.5)
            assert command.poll() is None
            for file in config["out"].glob("runs/*/run.json"):
                for validation in RunFolder(file.parent).record().history:
                    seen.setdefault((file, validation.step), (time.time(), validation.score))
        command.send_signal(signal.SIGINT)
    return list(seen.values())


def seconds_to(mark, validations, began):
    return min((moment - began for moment, dice in validations if dice >= mark), default=math.inf)


def race(options, seed):
    with workspace() as scratch:
        data, classes = frames(options.data, scratch)
        if options.labeled:
            data = with_few_labels(data, options.labeled, scratch / "few")
        config = vars(options) | {"data": data, "classes": classes, "seed": seed, "pretrained": True}
        began = time.time()
        validations = in_own_process(theirs, config | {"out": scratch / "theirs"})
        mark, whole = max(dice for _, dice in validations), time.time() - began
        slow, ratios = seconds_to(mark, validations, began), []
        lines = [f"Seed {seed}: the baseline reached {mark:.3f} after {slow:.0f} s of its {whole:.0f} s"]
        for name, extra in STARTS.items():
            began = time.time()
            validations = ours(config | {"out": scratch / name}, mark, began + slow, extra)
            fast, best = seconds_to(mark, validations, began), max(dice for _, dice in validations)
            ratios.append(slow / fast)
            lines.append(f"  pupiltune, {name}: after {fast:.0f} s, with {best:.3f}: {slow / fast:.2f}×")
    print(*lines, sep="\n", flush=True)
    return ratios


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="{train,val}/{images,labels}; synthetic if not given"
    )
    parser.add_argument("--labeled", nargs="+", help="parts of the names of the training labels to keep")
    parser.add_argument("--encoder", default="resnet18")
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--trials", type=int, default=8, help="the baseline's")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    for name, *ratios in zip(STARTS, *(race(options, seed) for seed in options.seeds), strict=True):
        print(f"Median, {name}: {statistics.median(ratios):.2f}×")
