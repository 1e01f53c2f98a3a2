"""Torch's `meta` device stands in for a GPU: it refuses a tensor left on the CPU, and a host that looks at a value."""

from contextlib import nullcontext

import pytest
import torch

from pupiltune_trainables.data.feed import Feed
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.tasks import detection
from tiny import EVERY_METHOD, tiny_job

VIEWS = {"augment": {"rotation": 90, "scale": 1.3, "rare_classes": 0.5, "color": 0.3}}
OPTIONS = {
    "segmentation mean-teacher": [{"method.noise.type": kind} for kind in ("gaussian", "blur", "impulse")],
    "segmentation weak-to-strong": [
        {"method.paste": 1, "method.feature_dropout": 0.3, "scoring.largest_region": True}
    ],
    "detection mean-teacher": [{"method.embed": True}],
}
CASES = [(name, options) for name in EVERY_METHOD for options in OPTIONS.get(name, [{}])]


@pytest.mark.parametrize(("name", "options"), CASES)
def test_a_step_stays_on_its_device(data_for, tmp_path, monkeypatch, name, options):
    monkeypatch.setattr(Feed, "generator", lambda *_: None)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    # The one place where the host waits.
    monkeypatch.setattr(detection, "nms", lambda boxes, scores, overlap: scores.argsort())
    task, values = EVERY_METHOD[name]
    job = tiny_job(data_for[task], tmp_path, values | VIEWS | options)
    method = build_method(job, Hardware(torch.device("meta"), bf16=False, threads=1))
    method.loss(job.config.train.steps - 1).backward()
    assert {weight.grad.device.type for weight in method.network.parameters() if weight.grad is not None} == {
        "meta"
    }
