"""Checks the CUDA path against the CPU's, then times it against the baseline in fp32 and in mixed precision.

Needs no Ray and no download. `--device cpu` runs the script itself where there is no GPU. Exits with 1 if a check fails.
"""

import argparse
import sys
import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

import step
from harness import frames, in_own_process, workspace
from pupiltune.inputs import load_study
from pupiltune_analysis.scores import headline
from pupiltune_spaces.methods import METHODS
from pupiltune_trainables.data.dataset import open_dataset
from pupiltune_trainables.data.generated_lesions import write_lesions, write_scans
from pupiltune_trainables.hardware import Hardware, has_fast_bf16
from pupiltune_trainables.job import HeldOut, Job
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.run import carry_out
from pupiltune_trainables.run_folder import RunFolder
from pupiltune_trainables.scoring import Scorer

SMALL = {
    "data.size": 64,
    "model.encoder": "resnet18",
    "model.pretrained": False,
    "optimizer": {"name": "adamw", "lr": 1e-3},
    "augment": {"rotation": 30, "scale": 1.2, "color": 0.3},
    "train.steps": 20,
    "train.batch_size": 8,
    "train.precision": "fp32",
    "train.checkpoint_seconds": 0,
}
# A GPU draws other random numbers than a CPU, so these compare without noise, or not at all.
ALIKE = {
    "segmentation mean-teacher": {"method.noise.type": "none"},
    "classification mean-teacher": {"method.noise.type": "none"},
    "segmentation weak-to-strong": {"method.threshold": 0},
    "classification weak-to-strong": {"method.threshold": 0},
    "detection mean-teacher": {"method.embed": True},
}
UNLIKE = {"classification gan"}


def job_of(preset, data, out, values):
    config = load_study(preset, data, values).base
    return Job(config, open_dataset(config.data), RunFolder(out))


def hardware_of(job, device):
    return Hardware.claim(job.config.train, gpu=device == "cuda", threads=torch.get_num_threads())


def one_step(job, hardware):
    method = build_method(job, hardware)
    loss = method.step(job.config.train.steps - 2)
    gradients = [each.grad.flatten().cpu() for each in method.network.parameters() if each.grad is not None]
    return method, float(loss), torch.cat(gradients)


@contextmanager
def waits_for(device):
    """Collects a warning each time that the host waits for the GPU."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", ".*synchronizing CUDA operation")
        watch = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda mode: None
        watch("warn")
        yield caught
        watch("default")


def checks(name, job, device):
    """Yields what was checked, what was found, and whether that is right."""
    cpu, own = hardware_of(job, "cpu"), hardware_of(job, device)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        (_, expected, wanted), (method, loss, gradients) = one_step(job, cpu), one_step(job, own)
    if name not in UNLIKE:
        gap = float((gradients - wanted).norm() / wanted.norm())
        yield "loss against the CPU's", f"{loss:.5f}, {expected:.5f}", abs(loss / expected - 1) < 1e-3
        yield "gradients against the CPU's", f"{gap:.1e} apart", gap < 0.02
    if has_fast_bf16(own.device):
        method, rounded, _ = one_step(job, replace(own, bf16=True))
        yield "loss in bf16", f"{rounded:.5f}", abs(rounded / loss - 1) < 0.05
    with waits_for(device) as waits:
        method.step(job.config.train.steps - 1)
    # Suppressing overlapping boxes gives a result whose length the host must know.
    yield "waits in a step", len(waits), not waits or name == "detection mean-teacher"
    job.prepare()
    next(carry_out(job, own))
    list(carry_out(job, own))
    record = job.folder.record()
    yield "a resumed run", record.status, record.status == "complete"
    scorer = Scorer.of_run(job.folder, job.config, cpu)
    score = headline(scorer.scores("val", HeldOut(job.dataset, job.selection().val)), per_volume=False)
    yield "its score against the CPU's", f"{record.score:.4f}, {score:.4f}", abs(record.score - score) < 0.02


def check_methods(device, videos, scratch):
    write_lesions(lesions := scratch / "lesions", images={"train": 24, "val": 12, "unlabeled": 12})
    write_scans(scans := scratch / "scans", patients={"train": 16, "val": 8}, labeled_every=2)
    right = True
    for (task, methods), data in zip(METHODS.items(), (videos, lesions, scans), strict=True):
        for method in methods:
            name = f"{task} {method}"
            values = SMALL | {"data.task": task, "method.name": method} | ALIKE.get(name, {})
            for title, found, holds in checks(
                name, job_of("supervised", data, scratch / name, values), device
            ):
                print(f"{'ok' if holds else 'WRONG':5} {name}: {title}: {found}", flush=True)
                right &= holds
    return right


def their_dice(options, data, classes, seed, mixed_precision):
    import baseline

    torch.manual_seed(seed)
    config = vars(options) | {"data": data, "classes": classes, "encoder": f"tu-{options.encoder}"}
    method = baseline.MeanTeacher(config | {"mixed_precision": mixed_precision}, options.device)
    for index in range(options.steps):
        method.step(index)
    return method.validate(distances=False)["dice"]


def our_dice(options, data, out, seed):
    values = step.sized(options) | {"train.steps": options.steps, "train.seed": seed, "train.validations": 1}
    (job := job_of("mean-teacher", data, out, values)).prepare()
    list(carry_out(job, hardware_of(job, options.device)))
    return job.folder.record().score


def compare(options, data, classes, scratch):
    seeds, sides = range(options.seeds), {}
    for name, mixed in [("baseline", False), ("baseline, mixed precision", True)]:
        sides[name] = (
            in_own_process(step.theirs, options, data, classes, mixed),
            [in_own_process(their_dice, options, data, classes, seed, mixed) for seed in seeds],
        )
    fast, hardware = in_own_process(step.ours, options, data)
    sides["pupiltune"] = fast, [our_dice(options, data, scratch / str(seed), seed) for seed in seeds]
    print(hardware)
    for name, (seconds, dice) in sides.items():
        print(
            f"{name}: {1000 * seconds:.1f} ms a step, {seconds / fast:.2f}×; validation Dice after {options.steps} "
            f"steps: {', '.join(f'{each:.3f}' for each in dice)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, parents=[step.sizes()])
    parser.add_argument(
        "data", type=Path, nargs="?", help="{train,val}/{images,labels}; synthetic if not given"
    )
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=200, help="of each run whose Dice is compared")
    parser.add_argument("--seeds", type=int, default=3)
    parser.set_defaults(preset="mean-teacher", timed_steps=100)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no GPU")
    with workspace() as scratch:
        data, classes = frames(options.data, scratch)
        right = check_methods(options.device, data, scratch)
        compare(options, data, classes, scratch)
    sys.exit(not right)
