"""Two real processes against one, on the same global batch."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from pupiltune_trainables.loop import build_method
from tiny import EVERY_METHOD, TINY_FOR, hardware_for, tiny_job

# Three frames of each kind give the workers unequal shares. The networks have no BatchNorm.
VALUES = {"train.batch_size": 6, "optimizer.lr": 0.05, "model.encoder": "tu-test_nfnet"}
UNET = {"model.options": {"encoder_depth": 3, "decoder_channels": [8, 8, 8], "decoder_use_norm": False}}
VIEWS = {
    "augment": {"rotation": 90, "scale": 1.3, "crop": 0.5, "rare_classes": 0.5, "color": 0.3},
    "data.size": 64,
}
NOISY = {"method.lambda": 500, "method.ramp": 0, "method.alpha": 0.5, "method.wait": 0}
AT_ONCE = {"method.wait": 0, "method.threshold": 0}
HARDER = {
    "segmentation supervised": UNET,
    "segmentation mean-teacher": UNET | NOISY | {"augment.albumentations": [{"name": "GaussNoise"}]},
    "segmentation weak-to-strong": UNET
    | VIEWS
    | AT_ONCE
    | {"method.paste": 0.7, "method.feature_dropout": 0.3},
    "segmentation example": {"method.ramp": 0.01},
    "detection mean-teacher": VIEWS | AT_ONCE | {"method.embed": True, "data.size": 128},
    "classification mean-teacher": NOISY,
    "classification weak-to-strong": VIEWS | AT_ONCE,
    "classification gan": {"method.feature_matching": 0.5, "model.options.dropout": 0},
}


def outcomes(data_for, folder):
    found = {}
    for name, (task, values) in EVERY_METHOD.items():
        job = tiny_job(data_for[task], folder, values | VALUES | HARDER.get(name, {}))
        method = build_method(job, hardware_for(job))
        assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in method.model.modules())
        parts = [method.model, *(network.eval() for network in method.further_networks.values())]
        loss = method.step(0)
        gradients = [
            parameter.grad for part in parts for parameter in part.parameters() if parameter.grad is not None
        ]
        for step in (1, 2):
            method.step(step)
        teacher = [parameter.detach() for parameter in getattr(method, "teacher", method.model).parameters()]
        found[name] = {"loss": loss, "gradients": gradients, "teacher": teacher}
    return found


def work(rank, data_for, folder):
    dist.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    torch.save(outcomes(data_for, folder), folder / f"{rank}.pt")
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def results(data_for, tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    alone = outcomes(data_for, folder)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    workers = [
        subprocess.Popen([sys.executable, __file__, str(rank), folder, *data_for.values()], env=environment)
        for rank in (0, 1)
    ]
    assert [worker.wait(300) for worker in workers] == [0, 0]
    return alone, torch.load(folder / "0.pt"), torch.load(folder / "1.pt")


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_two_workers_have_the_gradients_of_one(results, method):
    alone, first, _ = (result[method] for result in results)
    torch.testing.assert_close(first["loss"], alone["loss"])
    assert max(gradient.abs().max() for gradient in alone["gradients"]) > 1e-3
    for shared, single in zip(first["gradients"], alone["gradients"], strict=True):
        assert (shared - single).norm() <= 1e-4 * single.norm() + 1e-9


@pytest.mark.parametrize("method", [name for name in EVERY_METHOD if "supervised" not in name])
def test_the_teacher_is_the_same_on_every_worker(results, method):
    _, first, second = (result[method]["teacher"] for result in results)
    torch.testing.assert_close(first, second, rtol=0, atol=0)


if __name__ == "__main__":
    work(int(sys.argv[1]), dict(zip(TINY_FOR, sys.argv[3:], strict=True)), Path(sys.argv[2]))
