"""Classification: labels are class ids [N], outputs logits [N, C], and predictions probabilities [N, C]."""

from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from pupiltune_analysis.classification import decided, score_image
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.data.layers import IGNORE
from pupiltune_trainables.data.views import Placement
from pupiltune_trainables.tasks.categorical import Categorical, global_mean


class Classification(Categorical):
    def labels(self, dataset: Dataset, rows: np.ndarray) -> np.ndarray:
        return self._own_ids(dataset)[dataset.class_ids(rows)]

    def placed(self, labels: Tensor, place: Placement) -> Tensor:
        return labels

    def supervised_loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy. Ignored frames count as 0, so that a few confident ones do not weigh as a whole batch."""
        return global_mean(cross_entropy(outputs.float(), labels, ignore_index=IGNORE, reduction="none"))

    def predict(self, network: nn.Module, images: Tensor, *, quick: bool = False) -> Tensor:
        # In single precision, confident frames would all tie at 1 and blur the ROC curve.
        return self._logits(network, images, quick=quick).double().softmax(1)

    def score(self, prediction: Tensor, dataset: Dataset, row: int, *, quick: bool) -> list[dict[str, Any]]:
        label, probabilities = self.sample(prediction, dataset, row)
        return score_image(probabilities, int(label), self.classes)

    def finished(self, scores: pa.Table, validation: pa.Table) -> pa.Table:
        return decided(scores, validation)

    def sample(self, prediction: Tensor, dataset: Dataset, row: int) -> tuple[np.ndarray, np.ndarray]:
        return self.labels(dataset, np.array([row]))[0], prediction.cpu().numpy()
