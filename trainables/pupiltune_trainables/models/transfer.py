"""Starts a network from an earlier run's weights, which may have been trained on other classes."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import nn

from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import TaskName


def load_earlier(network: nn.Module, classes: Sequence[str], file: Path, *, task: TaskName) -> None:
    """Classes are matched by name, and the backgrounds with each other. A new class keeps its random weights."""
    try:
        with safe_open(file, "pt") as stored:
            known = json.loads((stored.metadata() or {})["classes"])
            earlier = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError) as error:
        raise InputError(
            f"The weights in model.start_from are damaged, or not pupiltune's ({error}). Name another run."
        ) from None
    own = network.state_dict()
    layers = [name for name, part in network.named_modules() if isinstance(part, nn.Conv2d | nn.Linear)]
    head = next((name for name in layers if name.endswith("cls_logits")), layers[-1])
    rows = {row: known.index(name) for row, name in enumerate(classes) if name in known}
    rows |= {0: 0} if task == "segmentation" else {}
    for name in own.keys() & earlier.keys() & {f"{head}.weight", f"{head}.bias"}:
        if own[name].shape[1:] == earlier[name].shape[1:]:
            own[name][list(rows)] = earlier[name][list(rows.values())]
            earlier[name] = own[name]
    shapes = [{(name, tensor.shape) for name, tensor in tensors.items()} for tensors in (own, earlier)]
    if unlike := shapes[0] ^ shapes[1]:
        raise InputError(
            f"model.start_from holds another network than the `model` keys describe: {min(unlike)[0]} differs. "
            "Take model.arch, model.encoder and model.options from that run's config."
        )
    network.load_state_dict(earlier)
