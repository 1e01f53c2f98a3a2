"""One training step, loading included, against the baseline. By default at the paper's size. Needs no Ray."""

import argparse
import time
from pathlib import Path

from harness import frames, in_own_process, workspace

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


def mean_seconds(step, count):
    """A third as many steps warm up. A GPU is waited for only at the end, as in training."""
    for length in (-(-count // 3), count):
        began = time.perf_counter()
        float([step(STEPS // 2 + index) for index in range(length)][-1])
    return (time.perf_counter() - began) / count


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
    return mean_seconds(their_method(options, *arguments).step, options.timed_steps)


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
    product = min(mean_seconds(lambda _: (square @ square)[0, 0], 2) for _ in range(3))
    return operations, product * operations / (2 * side**3)


def ours(options, data):
    from pupiltune.execution.layout import local_layout
    from pupiltune.inputs import load_study
    from pupiltune_trainables.data.dataset import open_dataset
    from pupiltune_trainables.job import Job
    from pupiltune_trainables.loop import build_method
    from pupiltune_trainables.run_folder import RunFolder

    values = sized(options) | {"train.steps": STEPS}
    config = load_study(options.preset, data, values | PRESETS[options.preset]).base
    hardware = local_layout(config.train).claim(config.train)
    method = build_method(Job(config, open_dataset(config.data), RunFolder(Path())), hardware)
    return mean_seconds(method.step, options.timed_steps), str(hardware)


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
        slow = in_own_process(theirs, options, data, classes)
        fast, hardware = in_own_process(ours, options, data)
        operations, floor = in_own_process(arithmetic, options, data, classes, "bf16" in hardware)
    print(f"{hardware}\nbaseline {slow:.3f} s, pupiltune {fast:.3f} s a step: {slow / fast:.2f}×")
    print(
        f"The baseline's {operations / 1e9:.0f} GFLOP need {floor:.3f} s: pupiltune takes {fast / floor:.2f}× that"
    )
