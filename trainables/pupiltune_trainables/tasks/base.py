"""What the feed, the methods and the scorer ask of a task. Each loss is that of the global batch, on every worker."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from torch import Tensor, nn

from pupiltune_spaces.config import Config
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.job import Job
from pupiltune_trainables.models.network import encoder_of, initial_network
from pupiltune_trainables.models.transfer import load_earlier

_SEEDS_APART = 1_000_003


@dataclass(frozen=True)
class Task(ABC):
    config: Config
    classes: Sequence[str]
    """The model's. A dataset that it is scored on may have fewer, in another order."""
    job: Job | None = None
    """Needed for a run that draws on earlier ones."""

    outside: ClassVar[str] = "reflection"
    """What a view shows beyond a frame's edges, as `grid_sample` names it."""

    @property
    def taught(self) -> slice:
        """The classes that labels teach, without any background."""
        return slice(self.config.data.first_class, len(self.classes))

    def initial_network(self, number: int = 0) -> nn.Module:
        """The run's first network, or a further one that takes only its encoder from earlier training."""
        config = self.config
        seed = config.train.seed + number * _SEEDS_APART
        network = initial_network(config.model, len(self.classes), config.data.shape, seed)
        if config.model.start_from:
            assert self.job is not None
            if number:
                encoder_of(network).load_state_dict(encoder_of(self.initial_network()).state_dict())
            else:
                load_earlier(network, self.classes, *self.job.cached_files(), task=config.data.task)
        return network

    @abstractmethod
    def labels(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        """One array for the batch, fitted to the packed frames."""

    @abstractmethod
    def placed(self, labels: Tensor, place: Placement) -> Tensor:
        """The labels of frames that are cropped, turned and flipped."""

    def focus(self, label: np.ndarray, random: np.random.Generator) -> np.ndarray | None:
        """A place that shows one of the frame's classes, each as likely as any other, in shares of height and width."""
        return None

    @abstractmethod
    def supervised_loss(self, outputs: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def pseudo_labels(self, outputs: Tensor, threshold: float) -> Tensor:
        """Labels from a teacher's outputs, which teach nothing where its confidence is under the threshold."""

    @abstractmethod
    def predict(self, network: nn.Module, images: Tensor, *, quick: bool = False) -> Tensor:
        """What is scored, for images [N, 3, H, W] in 0–255. The quick look of a run under way may save work."""

    def predictor(self, network: nn.Module) -> nn.Module:
        return _Predictor(self, network).eval()

    @abstractmethod
    def score(self, prediction: Tensor, dataset: Dataset, row: int, *, quick: bool) -> list[dict[str, Any]]:
        """One frame's rows of the table of scores."""

    def finished(self, scores: pa.Table, validation: pa.Table) -> pa.Table:
        """The scores with whatever is chosen on the run's validation scores."""
        return scores

    @abstractmethod
    def sample(self, prediction: Tensor, dataset: Dataset, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The label and the prediction, to show beside the packed frame."""

    def _own_ids(self, dataset: Dataset) -> np.ndarray:
        """For each class of the dataset, the model's class of that name."""
        return np.array([self.classes.index(name) for name in dataset.classes])


class _Predictor(nn.Module):
    def __init__(self, task: Task, network: nn.Module) -> None:
        super().__init__()
        self.task, self.network = task, network

    def forward(self, images: Tensor) -> Tensor:
        return self.task.predict(self.network, images)
