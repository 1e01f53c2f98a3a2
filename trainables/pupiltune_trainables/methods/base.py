"""What every method has: a student, its optimiser, and one step."""

import pkgutil
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from pupiltune_spaces.config import Config, OptimizerSettings
from pupiltune_trainables import ranks
from pupiltune_trainables.data.feed import Feed, random_stream
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.tasks.segmentation import Segmentation


def build_optimizer(settings: OptimizerSettings, network: nn.Module) -> torch.optim.Optimizer:
    common: dict[str, Any] = {"lr": settings.lr, "weight_decay": settings.weight_decay, "fused": True}
    if settings.name == "sgd":
        return torch.optim.SGD(network.parameters(), momentum=settings.momentum, **common)
    return torch.optim.AdamW(network.parameters(), betas=(settings.momentum, 0.999), **common)


class Method(ABC):
    """A method implements `loss`, and may add `after_update` and further `parts` to checkpoint."""

    def __init__(self, config: Config, task: Segmentation, feed: Feed, hardware: Hardware) -> None:
        self.config, self.task, self.feed, self.hardware = config, task, feed, hardware
        network = task.initial_network().to(hardware.device)
        self.model = ranks.with_global_batch_norm(network, hardware.device)
        self.student = ranks.data_parallel(self.model)
        self.optimizer = build_optimizer(config.optimizer, self.model)
        self.readings: dict[str, Tensor | float] = {}
        """What `loss` wants plotted of the latest step, by `section/name`. Tensors are detached scalars."""

    @abstractmethod
    def loss(self, step: int) -> Tensor:
        """The loss on the global batch, from one pass through `self.student`."""

    def after_update(self, step: int) -> None:  # noqa: B027
        """Runs after the optimiser has moved the student."""

    def parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        """All the state that a resumed run needs."""
        return {"model": self.model, "optimizer": self.optimizer}

    def step(self, step: int) -> Tensor:
        train, settings = self.config.train, self.config.optimizer
        # Dropout draws from torch's own generator, which must not depend on what ran before.
        torch.manual_seed(int(random_stream(train.seed, "dropout", step, ranks.rank()).integers(2**63)))
        for group in self.optimizer.param_groups:
            group["lr"] = settings.lr * (1 - step / train.steps) ** settings.decay_power
        self.readings = {"schedule/learning rate": self.optimizer.param_groups[-1]["lr"]}
        self.optimizer.zero_grad()
        with self.hardware.autocast():
            loss = self.loss(step)
        loss.backward()
        self.optimizer.step()
        self.after_update(step)
        return loss.detach()


def method_class(config: Config) -> type[Method]:
    return pkgutil.resolve_name(config.method.implementation)
