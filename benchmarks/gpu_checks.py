"""Whether a GPU computes what a CPU does. Each check yields its title, what it found, and whether that is right."""

import csv
import io
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace

import torch
import torch.distributed as dist

import pupiltune
from harness import in_own_process, job_of, own_processes
from pupiltune_analysis.scores import headline
from pupiltune_spaces.methods import METHODS
from pupiltune_trainables.data.generated_lesions import write_lesions, write_scans
from pupiltune_trainables.data.synthetic import write_videos
from pupiltune_trainables.hardware import Hardware, has_fast_bf16
from pupiltune_trainables.job import HeldOut
from pupiltune_trainables.loop import Loop, build_method
from pupiltune_trainables.methods.replay import Replayed
from pupiltune_trainables.run import carry_out
from pupiltune_trainables.scoring import Scorer

STEPS = 20
SMALL = {
    "data.size": 64,
    "model.encoder": "resnet18",
    "model.pretrained": False,
    "optimizer": {"name": "adamw", "lr": 1e-3},
    "augment": {"rotation": 30, "scale": 1.2, "color": 0.3},
    "train.steps": STEPS,
    "train.batch_size": 8,
    "train.precision": "fp32",
    "train.threads": 1,
    "train.checkpoint_seconds": 0,
}
# AdamW would turn a gradient's rounding error into a whole step.
GENTLE = {"optimizer": {"name": "sgd", "lr": 1e-4}}
# A GPU draws other random numbers than a CPU, so these compare without random noise, or not at all.
BLURRED = {"method.noise.type": "blur", "method.lambda": 100}
ALIKE = {
    "segmentation mean-teacher": BLURRED,
    "classification mean-teacher": BLURRED,
    "segmentation weak-to-strong": {"method.threshold": 0},
    "classification weak-to-strong": {"method.threshold": 0},
    "detection mean-teacher": {"method.embed": True},
}
UNLIKE = {"classification gan"}
NETWORKS = [
    {"model.arch": "deeplabv3plus"},
    {"model.arch": "fpn", "model.encoder": "efficientnet-b0"},
    {"model.arch": "segformer", "model.encoder": "mit_b0"},
    {"model.arch": "unetplusplus"},
    {"model.arch": "plain-unet"},
    {"model.arch": "swin-unet", "data.size": 224},
    {"model.encoder": "dinov2"},
    {"train.precision": "bf16"},
    {"train.graphs": "compiled"},
]


def hardware_of(job, device):
    """Without TF32, whose rounding would hide a small fault."""
    torch.backends.cudnn.allow_tf32 = False
    return Hardware.claim(job.config.train, gpu=device == "cuda", threads=1)


def flat(tensors):
    return torch.cat([each.detach().flatten().double().cpu() for each in tensors if each is not None])


def apart(found, wanted, limit):
    gap = float((found - wanted).norm() / wanted.norm())
    return f"{gap:.1e} apart", gap < limit


def one_step(job, hardware):
    method = build_method(job, hardware)
    loss = method.step(STEPS - 2)
    return method, float(loss), flat(each.grad for each in method.network.parameters())


@contextmanager
def waits_for(device):
    """Collects a warning each time that the host waits for the GPU."""
    with warnings.catch_warnings(record=True, action="ignore") as caught:
        warnings.filterwarnings("always", ".*synchronizing CUDA operation")
        watch = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda mode: None
        watch("warn")
        yield caught
        watch("default")


def against_the_cpu(name, data, out, values, device):
    job = job_of("supervised", data, out, values)
    cpu, own = hardware_of(job, "cpu"), hardware_of(job, device)
    (_, expected, wanted), (method, loss, gradients) = one_step(job, cpu), one_step(job, own)
    if name not in UNLIKE:
        yield "loss against the CPU's", f"{loss:.5f}, {expected:.5f}", abs(loss / expected - 1) < 1e-3
        yield "gradients against the CPU's", *apart(gradients, wanted, 0.02)
    if has_fast_bf16(own.device):
        method, rounded, _ = one_step(job, replace(own, bf16=True))
        yield "loss in bf16", f"{rounded:.5f}", abs(rounded / loss - 1) < 0.05
    with waits_for(device) as waits:
        method.step(STEPS - 1)
    # Suppressing overlapping boxes gives a result whose length the host must know.
    yield "waits in a step", len(waits), not waits or name == "detection mean-teacher"
    job.prepare()
    next(carry_out(job, own))
    resumed_at = Loop(job, own).record.step
    list(carry_out(job, own))
    record = job.folder.record()
    yield f"a run resumed at step {resumed_at}", record.status, resumed_at > 0 and record.status == "complete"
    scorer = Scorer.of_run(job.folder, job.config, cpu)
    score = headline(scorer.scores("val", HeldOut(job.dataset, job.selection().val)), per_volume=False)
    yield "its score against the CPU's", f"{record.score:.4f}, {score:.4f}", abs(record.score - score) < 0.02


def changes_over_steps(method):
    """Of the weights and of the BatchNorm statistics, over steps before and after a teacher's first lesson."""
    networks = torch.nn.ModuleList(
        part for part in method.parts().values() if isinstance(part, torch.nn.Module)
    )
    before = flat(networks.parameters()), flat(networks.buffers())
    for step in (0, 1, 10, 11, 12):
        method.step(step)
    return flat(networks.parameters()) - before[0], flat(networks.buffers()) - before[1]


def against_plain_calls(name, data, out, values, device):
    jobs = (
        job_of("supervised", data, out, {"train.graphs": "plain"} | values | GENTLE | own)
        for own in ({}, {"train.graphs": "none"})
    )
    replayed, plain = (build_method(job, hardware_of(job, device)) for job in jobs)
    if not isinstance(replayed.student, Replayed):
        return
    found, wanted = changes_over_steps(replayed), changes_over_steps(plain)
    recorded = all(part.recording for part in vars(replayed).values() if isinstance(part, Replayed))
    yield "CUDA graphs", "recorded" if recorded else "refused", recorded
    limit = 0.2 if replayed.hardware.bf16 else 0.05
    yield "five steps against plain calls", *apart(found[0], wanted[0], limit)
    if wanted[1].any():
        yield "their BatchNorm statistics", *apart(found[1], wanted[1], limit / 20)
    if lesson := plain.readings.get("loss/consistency"):
        yield (
            "their last loss against the teacher",
            *apart(replayed.readings["loss/consistency"], lesson, limit),
        )


def as_worker(rank, data, out, values, device):
    """NCCL would need a GPU for each."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", out.with_suffix(".meeting").as_uri(), rank=rank, world_size=2)
    job = job_of("supervised", data, out, values)
    gradients = one_step(job, hardware_of(job, device))[2]
    dist.destroy_process_group()
    return gradients.numpy()


def against_one_worker(name, data, out, values, device):
    if device == "cuda":  # CPU workers do not share their BatchNorm statistics
        job = job_of("supervised", data, out, values)
        with own_processes(2) as pool:
            workers = [pool.submit(as_worker, rank, data, out, values, device) for rank in range(2)]
            wanted = one_step(job, hardware_of(job, device))[2]
        yield "two workers' gradients", *apart(torch.from_numpy(workers[0].result()), wanted, 0.02)


def first_number(cells):
    """An area, a confidence or a probability."""
    return next(float(cell) for cell in cells if cell.replace(".", "", 1).isdigit())


def in_use(name, data, out, values, device):
    run, tables = out / "run", []
    graphs = {
        "train.device": device,
        "train.graphs": "plain",
        "train.steps": 200,
        "train.checkpoint_seconds": 60,
    }
    pupiltune.train("supervised", data=data, out=run, overrides=values | graphs)
    torch.backends.cudnn.allow_tf32 = False
    for number, place in enumerate((device, "cpu")):
        pupiltune.predict(run, data / "val", out=out / str(number), overrides={"train.device": place})
        [table] = (out / str(number)).glob("*.csv")
        rows = list(csv.reader(table.read_text().splitlines()))[1:]
        tables.append(torch.tensor(sorted(first_number(row[1:]) for row in rows)))
    shared = min(map(len, tables))  # the faintest boxes can tip on rounding
    yield "`predict`'s table against the CPU's", *apart(*(table[-shared:] for table in tables), 0.02)
    pupiltune.evaluate(run, data=data, out=out / "scores.csv")
    pupiltune.export(run, out=out / "model.onnx")
    yield "`evaluate` and `export`", "ran", (out / "model.onnx").exists()


def outcomes(check, *arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return list(check(*arguments))


def all_hold(device, scratch):
    videos, lesions, scans = scratch / "videos", scratch / "lesions", scratch / "scans"
    write_videos(videos, videos={"train": 6, "val": 2, "test": 1}, frames=8, shape=(96, 128), labeled_every=2)
    write_lesions(lesions, images={"train": 24, "val": 12, "test": 4, "unlabeled": 12})
    write_scans(scans, patients={"train": 16, "val": 8, "test": 4}, labeled_every=2)
    cases = [
        (
            against_plain_calls,
            " ".join(f"{key}={value}" for key, value in values.items()),
            videos,
            SMALL | {"method.name": "mean-teacher"} | values,
        )
        for values in NETWORKS[::-1]
    ]
    for (task, methods), data in zip(METHODS.items(), (videos, lesions, scans), strict=True):
        for method in methods:
            name = f"{task} {method}"
            values = SMALL | {"data.task": task, "method.name": method} | ALIKE.get(name, {})
            cases += [(check, name, data, values) for check in (against_the_cpu, against_plain_calls)]
            if method == "mean-teacher":
                cases += [(check, name, data, values) for check in (against_one_worker, in_use)]
    right = True
    # A process for each, as a fault on a GPU spoils all that follows it.
    with ThreadPoolExecutor(max(1, min(8, os.cpu_count() // 2))) as pool:
        started = [
            (
                name,
                pool.submit(
                    in_own_process, outcomes, check, name, data, scratch / f"check{index}", values, device
                ),
            )
            for index, (check, name, data, values) in enumerate(cases)
        ]
        for name, check in started:
            error = check.exception()
            for title, found, holds in (
                [("error", error.__cause__ or error, False)] if error else check.result()
            ):
                print(f"{'ok' if holds else 'WRONG':5} {name}: {title}: {found}", flush=True)
                right &= holds
    return right
