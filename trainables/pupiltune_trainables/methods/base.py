"""What every method has: a student, its optimiser, and one step."""

import copy
import pkgutil
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from pupiltune_analysis.results import Generated
from pupiltune_spaces.config import Config
from pupiltune_spaces.methods import BUILT_IN
from pupiltune_trainables import ranks
from pupiltune_trainables.data.feed import Feed, random_stream
from pupiltune_trainables.hardware import Hardware
from pupiltune_trainables.methods.optimizer import Optimizer
from pupiltune_trainables.methods.replay import Replayed
from pupiltune_trainables.tasks.base import Task


def _averaged(network: nn.Module) -> list[Tensor]:
    """Each tensor once, even that of a layer with two names."""
    tensors = dict.fromkeys(network.state_dict(keep_vars=True).values())
    return [tensor.detach() for tensor in tensors if tensor.is_floating_point()]


class Method(ABC):
    """A method implements `loss`, and may add `after_update`, further networks, and further `parts` to checkpoint."""

    needs_average: ClassVar[bool] = False

    def __init__(self, config: Config, task: Task, feed: Feed, hardware: Hardware) -> None:
        self.config, self.task, self.feed, self.hardware = config, task, feed, hardware
        self.network = network = self._on_device(task.initial_network())
        """The student itself. `student` is the same network, with its gradients shared among the workers."""
        self.student = self._for_steps(network)
        self.optimizer = Optimizer(config.optimizer, network)
        self.further_networks: dict[str, nn.Module] = {}
        scores_average = config.scoring.network == "teacher"
        self._keeps_average = scores_average or self.needs_average
        if self._keeps_average:
            self.average = copy.deepcopy(network).requires_grad_(False)
            self._means, self._latest = _averaged(self.average), _averaged(network)
        self.model = self.average if scores_average else network
        """The network that is scored and saved."""
        self.readings: dict[str, Tensor | float] = {}
        """What `loss` wants plotted of the latest step, by `section/name`. Tensors are detached scalars."""

    def add_network(self, name: str, network: nn.Module, *, lr_scale: float = 1.0) -> nn.Module:
        """Has it trained and checkpointed beside the student. Call what this returns, once in a step."""
        self.further_networks[name] = network = self._on_device(network)
        self.optimizer.add(network, lr_scale)
        return self._for_steps(network)

    @property
    def is_replayable(self) -> bool:
        """Whether each step only calls its networks, once each and on frames, so that a GPU can replay them."""
        return False

    def _for_steps(self, network: nn.Module) -> nn.Module:
        graphs = self.config.train.graphs if self.hardware.is_gpu and ranks.world_size() == 1 else "none"
        is_ours = self.config.method.name in BUILT_IN and not self.config.model.is_users_own
        if graphs != "none" and is_ours and self.is_replayable:
            return Replayed(network, self.hardware, compiled=graphs == "compiled")
        learns = any(weight.requires_grad for weight in network.parameters())
        return ranks.data_parallel(network) if learns else network

    def _on_device(self, network: nn.Module) -> nn.Module:
        device = self.hardware.device
        return ranks.with_global_batch_norm(network.to(device).to(memory_format=torch.channels_last), device)

    @abstractmethod
    def loss(self, step: int) -> Tensor:
        """The loss on the global batch, from one pass through `self.student`."""

    def after_update(self, step: int) -> None:  # noqa: B027
        """Runs after the optimiser has moved the student."""

    def parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        """All the state that a resumed run needs."""
        parts: dict[str, Any] = {"model": self.network, "optimizer": self.optimizer.fused}
        return parts | self.further_networks | ({"average": self.average} if self._keeps_average else {})

    def generated(self) -> Generated | None:
        """What a generative method shows in the report, after its last step."""
        return None

    @property
    def alpha(self) -> float:
        """The share of itself that the average keeps at each step."""
        return 0.99

    def update_average(self, step: int) -> None:
        """Averages the BatchNorm statistics too, and forgets faster at first, while the student is young."""
        get_ema_multi_avg_fn(min(self.alpha, step / (step + 10)))(self._means, self._latest, None)
        ranks.share_buffers(self.average)

    def step(self, step: int) -> Tensor:
        train, settings = self.config.train, self.config.optimizer
        # Dropout draws from torch's own generator, which must not depend on what ran before.
        torch.manual_seed(int(random_stream(train.seed, "dropout", step, ranks.rank()).integers(2**63)))
        rate = settings.lr * (1 - step / train.steps) ** settings.decay_power
        self.readings = {"schedule/learning rate": rate}
        self.optimizer.zero_grad()
        with self.hardware.autocast():
            loss = self.loss(step)
        loss.backward()
        self.optimizer.step(rate)
        if self._keeps_average:
            self.update_average(step)
        self.after_update(step)
        return loss.detach()


def method_class(config: Config) -> type[Method]:
    return pkgutil.resolve_name(config.method.implementation)
