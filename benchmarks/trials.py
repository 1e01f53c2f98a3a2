"""The same trials through pupiltune and through the baseline, in wall time from a cold start.

Neither side stops a trial early, so both do the same work. pupiltune also packs the frames, scores the test
split and writes its report. With `--steps 1`, the time between trials is the cost of one more.
"""

import argparse
import statistics
import time
from itertools import pairwise
from pathlib import Path

from harness import baseline_search, frames, in_own_process, workspace

KEYS = {
    "lr": "optimizer.lr",
    "lambda": "method.lambda",
    "alpha": "method.alpha",
    "sigma": "method.noise.sigma",
}


def listed_trials(count):
    return [
        {
            "lr": 0.01 * (1 + index / 2),
            "lambda": [0.1, 1.0][index % 2],
            "alpha": 0.995,
            "sigma": [15, 2, 30][index % 3],
        }
        for index in range(count)
    ]


def theirs(options, data, classes, out):
    config = vars(options) | {"data": data, "classes": classes, "out": out, "seed": 0}
    results = baseline_search(config, first=listed_trials(options.trials), first_rung=options.steps + 1)
    last = [result for result in results if result["step"] == options.steps]
    return [[result[name] for result in last] for name in ("timestamp", "dice")]


def ours(options, data, out):
    import pupiltune

    levels = {
        f"trial {index}": {KEYS[name]: value for name, value in point.items()}
        for index, point in enumerate(listed_trials(options.trials))
    }
    values = {"data.size": options.size, "train.batch_size": options.batch_size, "train.steps": options.steps}
    values |= {"model.encoder": options.encoder, "model.pretrained": False, "study.seeds": 1}
    result = pupiltune.ablate(
        "mean-teacher", data=data, out=out, overrides=values | {"ablation.factors.trial": levels}
    )
    return [path.stat().st_mtime for path in out.glob("runs/*/run.json")], result.trials[
        "val_dice"
    ].to_pylist()


def timed(name, *call):
    began = time.perf_counter()
    ends, dice = in_own_process(*call)
    seconds, between = (
        time.perf_counter() - began,
        statistics.median(b - a for a, b in pairwise(sorted(ends))),
    )
    return (
        seconds,
        f"{name}: {seconds:.0f} s, {between:.2f} s between trials, best validation Dice {max(dice):.3f}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="{train,val,test}/{images,labels}; synthetic if not given"
    )
    parser.add_argument("--encoder", default="resnet18")
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--trials", type=int, default=6)
    options = parser.parse_args()
    with workspace() as scratch:
        data, classes = frames(options.data, scratch)
        fast, our_line = timed("pupiltune", ours, options, data, scratch / "ours")
        slow, their_line = timed("baseline", theirs, options, data, classes, scratch / "theirs")
    print(their_line, our_line, f"{slow / fast:.2f}×", sep="\n")
