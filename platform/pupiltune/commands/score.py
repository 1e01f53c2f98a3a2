from pathlib import Path

import pyarrow as pa

from pupiltune import outside_scores
from pupiltune.console import console
from pupiltune.folders import check_score_file
from pupiltune.inputs import load_label_settings
from pupiltune_analysis.scores import write_scores
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.loading import Overrides
from pupiltune_spaces.places import Place, locate
from pupiltune_spaces.tasks import TaskName
from pupiltune_trainables.data.formats import images
from pupiltune_trainables.data.mirror import local_folder


def score(
    predictions: str | Place,
    labels: str | Place,
    *,
    out: str | Place | None = None,
    names: str | None = None,
    overrides: Overrides = (),
) -> pa.Table:
    """Scores any tool's masks, boxes or class probabilities against labels.

    `names` gives a detector's class numbers, as in `0=iris,1=pupil`, where the labels do not.
    """
    check_score_file(out)
    predicted = local_folder(locate(predictions))
    if not predicted.exists():
        raise InputError(f"{predictions} is not a folder or file that exists. Check the path.")
    if out and locate(out) in (locate(predictions), locate(labels)):
        raise InputError(f"--out {out} is an input, and would be overwritten. Choose another name.")
    settings = load_label_settings(local_folder(locate(labels)), _task_of(predicted), overrides)
    if names and settings.task != "detection":
        raise InputError(
            f"--names is for a detector's class numbers, and not for {settings.task}. Leave it out."
        )
    if settings.task == "detection":
        scores = outside_scores.of_boxes(predicted, settings, names)
    elif settings.task == "classification":
        scores = outside_scores.of_probabilities(predicted, settings)
    else:
        scores = outside_scores.of_masks(predicted, settings)
    print_scores(scores, per_volume=bool(settings.volume), console=console)
    if out:
        write_scores(scores, locate(out))
    return scores


def _task_of(predictions: Path) -> TaskName:
    if predictions.is_file():
        return "detection" if predictions.suffix.lower() == ".json" else "classification"
    has_masks = any(file.suffix.lower() in images.ENDINGS for file in predictions.iterdir())
    is_yolo = any(predictions.glob("labels/*.txt")) or (not has_masks and any(predictions.glob("*.txt")))
    return "detection" if is_yolo else "segmentation"
