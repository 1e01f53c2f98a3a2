"""Chooses the unlabelled frames that are most worth a label."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.inference.model import Model
from pupiltune_trainables.models.network import channel_axis, encoder_of

_BATCH, _MOST_COMPARED = 8, 4000


def look_at(
    model: Model, dataset: Dataset, rows: np.ndarray, report: Callable[[int], None]
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's uncertainty, and the mean of the encoder's deepest features."""
    encoder, features, doubts = encoder_of(model.network), [], []
    channels = channel_axis(encoder)

    def keep(_encoder: object, _images: object, levels: Tensor | list[Tensor]) -> None:
        deepest = levels if isinstance(levels, Tensor) else levels[-1]
        features.append(adaptive_avg_pool2d(deepest.movedim(channels, 1).float(), 1).flatten(1).cpu())

    with encoder.register_forward_hook(keep):
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            logits = model.run(model.network, dataset.images(batch)).float().contiguous()
            entropy = torch.special.entr(logits.softmax(1)).sum(1)
            doubts += [
                float(plane[dataset.window(row)].mean()) for row, plane in zip(batch, entropy, strict=True)
            ]
            report(start + len(batch))
    return np.array(doubts), torch.cat(features).numpy()


def choose(
    doubts: np.ndarray, features: np.ndarray, groups: np.ndarray, labeled: np.ndarray, wanted: int
) -> list[int]:
    """Each pick is the frame that best stands for uncertain frames that no label or earlier pick stands for.

    `labeled` holds the features of the labelled frames. No group gets a second pick before each has had a first.
    """
    order = np.argsort(-doubts, kind="stable")
    places = np.zeros(len(order), int)
    for group in np.unique(groups):
        places[groups[order] == group] = np.arange((groups == group).sum())
    kept = order[np.argsort(places, kind="stable")[: max(_MOST_COMPARED, wanted)]]
    centre = features.mean(0)
    pool, known = (_unit(some - centre) for some in (features[kept], labeled))
    likeness, weights = pool @ pool.T, doubts[kept].astype(np.float32)
    covered = (pool @ known.T).max(1, initial=0)
    turns, picks = np.zeros(len(kept)), []
    for _ in range(wanted):
        open_to = np.flatnonzero(turns == turns.min())
        pick = open_to[((likeness[open_to] - covered).clip(0) @ weights).argmax()]
        covered = np.maximum(covered, likeness[pick])
        turns[groups[kept] == groups[kept[pick]]] += 1
        turns[pick] = np.inf
        picks.append(int(kept[pick]))
    return picks


def _unit(features: np.ndarray) -> np.ndarray:
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-12)
