"""`train.graphs` with simulated CUDA graphs. `benchmarks/gpu.py` checks the real ones."""

import functools
import gc
import warnings
from contextlib import nullcontext

import pytest
import torch
from torch._dynamo.testing import CompileCounter
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.loop import build_method
from tiny import EVERY_METHOD, hardware_for, tiny_job

CASES = EVERY_METHOD | {
    "bf16": ("segmentation", {"train.precision": "bf16"}),
    "dropout": (
        "classification",
        EVERY_METHOD["classification mean-teacher"][1] | {"model.options.drop_rate": 0.5},
    ),
    "feature dropout": (
        "segmentation",
        {"method": {"name": "weak-to-strong", "feature_dropout": 0.5, "threshold": 0}},
    ),
}
NEVER_RECORDED = {"classification gan", "segmentation example", "feature dropout"}


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it runs the recorded kernels again on the same memory, and none of the Python."""

    replays = 0

    def __init__(self):
        super().__init__()
        self.kernels = []

    def __torch_dispatch__(self, kernel, _types, arguments=(), options=None):
        results = kernel(*arguments, **options or {})
        self.kernels.append(
            (
                kernel,
                *tree_map_only(torch.Tensor, lambda tensor: tensor.data, (arguments, options or {}, results)),
            )
        )
        return results

    def replay(self):
        Tape.replays += 1
        with torch.autocast("cpu", enabled=False):
            for kernel, arguments, options, results in self.kernels:
                for old, new in zip(
                    tree_leaves(results), tree_leaves(kernel(*arguments, **options)), strict=True
                ):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)

    def pool(self):
        pass


@pytest.fixture(autouse=True)
def _simulated_gpu(monkeypatch):
    monkeypatch.setattr(Tape, "replays", 0)
    monkeypatch.setattr(Hardware, "is_gpu", True)
    monkeypatch.setattr(gc, "collect", lambda *_: 0)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Tape)
    monkeypatch.setattr(torch.cuda, "graph", lambda tape, pool=None, stream=None: tape)
    for name in ("Stream", "stream", "synchronize", "set_sync_debug_mode", "get_rng_state", "set_rng_state"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: nullcontext())


def method_for(data, folder, values):
    job = tiny_job(data, folder, values)
    return build_method(job, hardware_for(job))


def after_steps(method):
    """They cross the end of a teacher's wait, where the batch changes its shape."""
    losses = [method.step(step) for step in range(6)]
    return losses, [
        part.state_dict() for part in method.parts().values() if isinstance(part, torch.nn.Module)
    ]


@pytest.mark.parametrize("name", CASES)
def test_replayed_steps_equal_plain_ones(data_for, tmp_path, name):
    task, values = CASES[name]
    values = values | {"train.steps": 24}
    plain = after_steps(method_for(data_for[task], tmp_path, values))
    assert not Tape.replays
    replayed = after_steps(method_for(data_for[task], tmp_path, values | {"train.graphs": "plain"}))
    assert bool(Tape.replays) == (name not in NEVER_RECORDED)
    torch.testing.assert_close(replayed, plain, rtol=0, atol=0)


def test_a_network_that_waits_for_the_gpu_trains_without_graphs(videos, tmp_path):
    plain, method = (method_for(videos, tmp_path, {"train.graphs": graphs}) for graphs in ("none", "plain"))
    for network in (method.network, method.average):
        network.network.register_forward_hook(
            lambda *_: warnings.warn("called a synchronizing CUDA operation", stacklevel=1)
        )
    with warnings.catch_warnings(action="ignore"):
        torch.testing.assert_close(after_steps(method), after_steps(plain), rtol=0, atol=0)
    assert not Tape.replays


def test_a_trial_with_other_settings_does_not_compile_again(videos, tmp_path, monkeypatch):
    monkeypatch.setattr(
        torch, "compile", functools.partial(torch.compile, backend=(counter := CompileCounter()))
    )
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: nullcontext())
    for values in ({}, {"method.lambda": 3, "method.alpha": 0.9, "optimizer": {"name": "adamw", "lr": 1e-3}}):
        method_for(videos, tmp_path, values | {"train.graphs": "compiled"}).step(7)
        assert counter.frame_count == 2  # the student and the teacher
