"""Checks the CUDA path against the CPU's, then times it against the baseline in fp32 and in mixed precision.

Needs no Ray and no download. `--device cpu` runs the script itself where there is no GPU. Exits with 1 if a check fails.
"""

import argparse
import sys
from pathlib import Path

import torch

import step
from harness import frames, in_own_process, job_of, own_processes, workspace

PARTS = ("checks", "times", "dice")
GRAPHS = ("none", "plain", "compiled")
BASELINES = {"baseline": False, "baseline, mixed precision": True}


def compare_times(options, data, classes):
    times = {
        name: in_own_process(step.theirs, options, data, classes, mixed) for name, mixed in BASELINES.items()
    }
    for graphs in GRAPHS:
        times[f"train.graphs={graphs}"], hardware = in_own_process(
            step.ours, options, data, {"train.graphs": graphs}
        )
    print(hardware)
    for name, timed in times.items():
        ratios = " and ".join(f"{times[baseline].step / timed.step:.2f}×" for baseline in BASELINES)
        print(
            f"{name}: {1000 * timed.step:.1f} ms a step, {ratios}, after {timed.warm_up:.0f} s of warm-up",
            flush=True,
        )


def live_latency(options, data):
    from pupiltune.execution.layout import local_layout
    from pupiltune_trainables.inference.latency import measure_latency
    from pupiltune_trainables.job import HeldOut
    from pupiltune_trainables.loop import build_method
    from pupiltune_trainables.scoring import Scorer

    job = job_of("tool-unet", data, Path(), {"train.device": options.device})
    method = build_method(job, hardware := local_layout(job.config.train).claim(job.config.train))
    median, p99 = measure_latency(
        Scorer(method.model, method.task, hardware), HeldOut(job.dataset, job.selection().val), seconds=3
    )
    return f"tool-unet: {median:.1f} ms a frame, and {p99:.1f} ms at the 99th percentile"


def their_dice(options, data, classes, seed, mixed_precision):
    import baseline

    torch.manual_seed(seed)
    config = vars(options) | {"data": data, "classes": classes, "encoder": f"tu-{options.encoder}"}
    method = baseline.MeanTeacher(config | {"mixed_precision": mixed_precision}, options.device)
    for index in range(options.steps):
        method.step(index)
    return method.validate(distances=False)["dice"]


def our_dice(options, data, out, seed):
    from pupiltune.execution.layout import local_layout
    from pupiltune_trainables.run import carry_out

    values = {
        "train.steps": options.steps,
        "train.seed": seed,
        "train.validations": 1,
        "train.graphs": "compiled",
    }
    (job := job_of("mean-teacher", data, out, step.sized(options) | values)).prepare()
    list(carry_out(job, local_layout(job.config.train).claim(job.config.train)))
    return job.folder.record().score


def compare_dice(options, data, classes, scratch):
    seeds = range(options.seeds)
    with own_processes(2 * options.seeds if options.device == "cuda" else 1) as pool:
        sides = {
            "pupiltune": [pool.submit(our_dice, options, data, scratch / str(seed), seed) for seed in seeds]
        }
        for name, mixed in BASELINES.items():
            sides[name] = [pool.submit(their_dice, options, data, classes, seed, mixed) for seed in seeds]
        for name, runs in sides.items():
            dice = ", ".join(f"{run.result():.3f}" for run in runs)
            print(f"{name}: validation Dice after {options.steps} steps: {dice}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, parents=[step.sizes()])
    parser.add_argument(
        "data", type=Path, nargs="?", help="{train,val}/{images,labels}; synthetic if not given"
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--steps", type=int, default=500, help="of each run whose Dice is compared")
    parser.add_argument("--seeds", type=int, default=3)
    parser.set_defaults(preset="mean-teacher", timed_steps=100)
    options, right = parser.parse_args(), True
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    with workspace() as scratch:
        if "checks" in options.only:
            import gpu_checks

            right = gpu_checks.all_hold(options.device, scratch)
        if set(options.only) - {"checks"}:
            data, classes = frames(options.data, scratch)
        if "times" in options.only:
            compare_times(options, data, classes)
            print(in_own_process(live_latency, options, data), flush=True)
        if "dice" in options.only:
            compare_dice(options, data, classes, scratch)
    sys.exit(not right)
