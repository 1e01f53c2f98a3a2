"""One fused optimiser for all of a method's networks."""

from typing import Any

import torch
from torch import Tensor, nn

from pupiltune_spaces.config import OptimizerSettings
from pupiltune_trainables.models.network import Normalized, encoder_of


def _as_stored(tensor: Tensor) -> Tensor:
    """A contiguous view of a channels-last kernel. On a CPU, the fused optimisers copy any other at each step."""
    return tensor.detach().permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor.detach()


class Optimizer:
    def __init__(self, settings: OptimizerSettings, network: nn.Module) -> None:
        self._settings = settings
        self._views: dict[Tensor, Tensor] = {}
        groups = self._groups(network, 1.0)
        common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay, "fused": True}
        self.fused = (
            torch.optim.SGD(groups, momentum=settings.momentum, **common)
            if settings.name == "sgd"
            else torch.optim.AdamW(groups, betas=(settings.momentum, 0.999), **common)
        )

    def add(self, network: nn.Module, lr_scale: float) -> None:
        for group in self._groups(network, lr_scale):
            self.fused.add_param_group(group)

    def zero_grad(self) -> None:
        for weight, view in self._views.items():
            weight.grad = view.grad = None

    def step(self, rate: float) -> None:
        for group in self.fused.param_groups:
            group["lr"] = rate * group["lr_scale"]
        for weight, view in self._views.items():
            if weight.grad is not None:
                view.grad = _as_stored(weight.grad)
        self.fused.step()

    def _groups(self, network: nn.Module, lr_scale: float) -> list[dict[str, Any]]:
        encoder = set(encoder_of(network).parameters()) if isinstance(network, Normalized) else set()
        groups: dict[float, list[Tensor]] = {}
        for weight in network.parameters():
            self._views[weight] = view = _as_stored(weight)
            scale = self._settings.encoder_lr_scale if weight in encoder else 1.0
            groups.setdefault(lr_scale * scale, []).append(view)
        return [{"params": views, "lr_scale": scale} for scale, views in groups.items()]
