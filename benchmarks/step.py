"""One training step, loading included, against the baseline. By default at the paper's size. Needs no Ray."""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

from harness import frames, in_own_process, job_of, workspace

STEPS = 40_000
# With these, each preset does the work that its baseline does.
PRESETS = {
    "mean-teacher": {},
    "lesion-detection": {"method.embed": False, "method.threshold": 0.5, "augment": {"quarter_turns": False}},
    "gan": {"scoring.network": "student"},
}


def sizes():
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--encoder", default="resnet50")
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--batch-size", type=int, default=24)
    parser.add_argument("--precision", choices=["auto", "fp32", "bf16"], default="auto", help="pupiltune's")
    parser.add_argument("--timed-steps", type=int, default=3)
    return parser


def sized(options):
    return {
        "data.size": options.size,
        "train.batch_size": options.batch_size,
        "train.device": options.device,
        "train.precision": options.precision,
        "model.encoder": options.encoder,
        "model.pretrained": False,
    }


class Seconds(NamedTuple):
    step: float
    warm_up: float


def timed(step, count):
    """A third as many steps warm up. A GPU is waited for only at the end, as in training."""

    def seconds(length):
        began = time.perf_counter()
        float([step(STEPS // 2 + index) for index in range(length)][-1])
        return time.perf_counter() - began

    warm_up = seconds(-(-count // 3))
    return Seconds(seconds(count) / count, warm_up)


def their_method(options, data, classes, mixed_precision=False):
    import torch

    import baseline
    import baseline_tasks

    torch.backends.cudnn.benchmark = True
    config = vars(options) | {"data": data, "classes": classes, "steps": STEPS}
    if options.preset == "mean-teacher":
        config |= {"encoder": f"tu-{options.encoder}", "mixed_precision": mixed_precision}
    kinds = {
        "mean-teacher": baseline.MeanTeacher,
        "lesion-detection": baseline_tasks.BoxTeacher,
        "gan": baseline_tasks.Gan,
    }
    return kinds[options.preset](config, options.device)


def theirs(options, *arguments):
    return timed(their_method(options, *arguments).step, options.timed_steps)


def arithmetic(options, data, classes, bf16):
    """The operations in the baseline's step, and the seconds that they take at the pace of a large matrix product."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    method = their_method(argparse.Namespace(**vars(options) | {"batch_size": 4}), data, classes)
    with FlopCounterMode(display=False) as counter:
        method.step(STEPS // 2)
    operations = counter.get_total_flops() * options.batch_size / 4
    side = 4096
    square = torch.randn(side, side, dtype=torch.bfloat16 if bf16 else torch.float32, device=options.device)
    product = min(timed(lambda _: (square @ square)[0, 0], 2).step for _ in range(15))
    return operations, product * operations / (2 * side**3)


def ours(options, data, values=None):
    from pupiltune.execution.layout import local_layout
    from pupiltune_trainables.loop import build_method

    values = sized(options) | {"train.steps": STEPS} | PRESETS[options.preset] | (values or {})
    job = job_of(options.preset, data, Path(), values)
    hardware = local_layout(job.config.train).claim(job.config.train)
    return timed(build_method(job, hardware).step, options.timed_steps), hardware


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, parents=[sizes()])
    parser.add_argument(
        "data",
        type=Path,
        nargs="?",
        help="{train,val}/{images,labels}, or else synthetic; Pascal VOC; class folders",
    )
    parser.add_argument("--preset", choices=PRESETS, default="mean-teacher")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    if options.preset != "mean-teacher" and not options.data:
        parser.error(f"{options.preset} needs a data folder")
    with workspace() as scratch:
        data, classes = (
            frames(options.data, scratch) if options.preset == "mean-teacher" else (options.data, None)
        )
        slow = in_own_process(theirs, options, data, classes).step
        (fast, _), hardware = in_own_process(ours, options, data)
        operations, floor = in_own_process(arithmetic, options, data, classes, hardware.bf16)
    print(f"{hardware}\nbaseline {slow:.3f} s, pupiltune {fast:.3f} s a step: {slow / fast:.2f}×")
    print(
        f"The baseline's {operations / 1e9:.0f} GFLOP need {floor:.3f} s: pupiltune takes {fast / floor:.2f}× that"
    )
