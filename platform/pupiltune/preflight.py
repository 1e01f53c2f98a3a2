"""Finds the mistakes that only data and networks can show, before Ray starts."""

from collections.abc import Iterable

import numpy as np

from pupiltune.datasets import Datasets
from pupiltune.study_folder import trained_run
from pupiltune.using import LEARNT, SEEN, content_hashes
from pupiltune_spaces.config import Config
from pupiltune_spaces.errors import InputError
from pupiltune_trainables.data.dataset import Dataset
from pupiltune_trainables.job import selection_of, start_digest
from pupiltune_trainables.weight_files import start_file


def check_frames(configs: Iterable[Config], datasets: Datasets) -> None:
    for config in configs:
        train, method = config.train, config.method.name
        if config.smallest_share < 1:
            labeled, unlabeled = config.batch_counts
            parts = f"{labeled} labelled" + (f" and {unlabeled} unlabelled" if unlabeled else "")
            raise InputError(
                f"train.batch_size is {train.batch_size}, which gives {method} {parts} frames a step, but each of "
                f"train.workers={train.workers} needs one of each kind. Raise the batch size, or use fewer workers."
            )
        selection = selection_of(config, datasets(config.data))
        if config.batch_counts[1] and not len(selection.unlabeled) and config.data.unlabeled != 0:
            raise InputError(
                f"{method} needs unlabelled frames, and the training split has none. Add images without labels, "
                "set data.labeled to use only some of the labels, or train the preset `supervised`. "
                "With data.unlabeled=0, the labelled frames also serve as the unlabelled ones."
            )
        if config.model.start_from:
            _check_earlier_frames(config, config.model.start_from, datasets(config.data))


def _check_earlier_frames(config: Config, earlier: str, dataset: Dataset) -> None:
    """A frame that the earlier run learnt, or was chosen on, would flatter this run's scores."""
    start_digest(config, dataset)  # refuses a folder without weights
    run, selection = trained_run(earlier), selection_of(config, dataset)
    for split, rows, roles in [("validation", selection.val, LEARNT), ("test", selection.test, SEEN)]:
        if shared := np.isin(dataset.layout["content"][rows], content_hashes(run, roles)).sum():
            raise InputError(
                f"model.start_from is {earlier}, a run that has seen {shared} of this one's {split} frames. "
                "Start from another run, or hold out other videos."
            )


def fold_notes(config: Config) -> list[str]:
    data = config.data
    return (
        [f"This uses only data.fold={data.fold} of {data.folds}; `ablate` runs them all."]
        if data.folds
        else []
    )


def check_networks(configs: Iterable[Config], datasets: Datasets, *, gpu: bool) -> None:
    """Builds each kind of network, puts frames through it, and fetches its pretrained weights."""
    seen = set()
    for config in configs:
        frames = min(2, config.smallest_share * (config.train.workers if gpu else 1))
        kind = (
            config.model,
            config.data.shape,
            frames,
            config.augment.crop,
            str(config.augment.albumentations),
        )
        if kind not in seen:
            seen.add(kind)
            _check_network(config, datasets(config.data), frames)


def _check_network(config: Config, dataset: Dataset, frames: int) -> None:
    import torch

    from pupiltune_trainables.data.augment import Pipeline
    from pupiltune_trainables.models.network import pretrained_encoder, untrained_network
    from pupiltune_trainables.models.transfer import load_earlier

    model, trained_on = config.model, config.data.shape
    if config.augment.albumentations:
        pipeline, rows = Pipeline(config.augment.albumentations, config.data.task), np.zeros(16, int)
        try:
            trained_on = pipeline(dataset.images(rows), None, np.arange(len(rows)))[0].shape[1:3]
        except Exception as error:
            raise InputError(
                f"augment.albumentations fails on frames of data.size={config.data.size}: {error}"
            ) from None
    try:
        network = untrained_network(model, len(dataset.classes), config.data.shape)
        with torch.no_grad():
            for shape in {config.data.shape, config.augment.crop_shape(trained_on)}:
                made = tuple(network(torch.zeros(frames, 3, *shape)).shape[2:])
                if config.data.task == "segmentation" and made != shape:
                    raise ValueError(f"it turns frames of {shape} into masks of {made}")
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"model.arch={model.arch} with model.encoder={model.encoder} cannot train at data.size={config.data.size}"
            f"{f' with augment.crop={config.augment.crop}' if config.augment.crop < 1 else ''}"
            f"{' on one frame a worker' if frames == 1 else ''}: {str(error).strip():.300}\n"
            "Change the model, use a size divisible by 32, or raise train.batch_size."
        ) from None
    if start := start_digest(config, dataset):
        load_earlier(network, dataset.classes, start_file(start), task=config.data.task)
    elif model.fetches_encoder:
        pretrained_encoder(model, config.data.shape)
