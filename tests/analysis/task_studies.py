"""Simulated studies of detection and classification, as the report receives them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import special

from analysis.simulated_tasks import (
    ANGLES,
    LESIONS,
    classification_scores,
    detected,
    detection_scores,
    random_boxes,
)
from analysis.studies import Study
from pupiltune_analysis.classification import decided
from pupiltune_analysis.results import Generated, Row, Sample, TablePlan
from pupiltune_spaces.tasks import HEADLINES

SITES = ["St Jude <b>", "Moorfields", "Moorfields"]
_RANKS = ("best", "median", "worst")
_IMAGE = np.broadcast_to(np.linspace(40, 200, 256).astype(np.uint8)[:, None, None], (256, 256, 3)).copy()


def _results(task, scores_of, classes, **fields):
    """A better method against its baseline, over three seeds. Only the baseline is quick enough for video."""
    study, rows = Study(classes), []
    for label, skill, plan in (("New", 1, {"reference": "Old", "published": 0.729}), ("Old", 0, {})):
        latency = {"latency_median_ms": 20.0 + 10 * skill, "latency_p99_ms": 25.0 + 10 * skill}
        runs = [study.trial(label.lower(), 0.5 + skill / 5, seed=seed, **latency) for seed in range(3)]
        for seed, run in enumerate(runs):
            scores = scores_of(skill, seed)
            scores = scores.append_column("tag_Smith's site", pa.array(np.resize(SITES, len(scores))))
            study.scores.append(scores.append_column("run", pa.repeat(run, len(scores))))
        rows.append(Row(label=label, runs=runs, method=label.lower(), **plan))
    for record in (record for trial in study.trials for record in (trial, *trial["history"])):
        record[HEADLINES[task].column] = record.pop("val_dice")
    return replace(study.results(TablePlan(name="Methods", rows=rows)), task=task, **fields)


def detection_results():
    random = np.random.default_rng(0)
    truths = [random_boxes(random, random.integers(0, 4), (0.5, 0.25, 0.1, 0.15)) for _ in range(60)]

    def scores_of(skill, seed):
        predictions = [detected(random, truth, skill, len(LESIONS)) for truth in truths]
        return detection_scores(truths, predictions, seed=seed, per_group=2)

    def padded(corners, ids, confidences):
        rows = np.full((100, 6), np.nan, np.float32)
        rows[: len(ids)] = np.column_stack(
            [corners, ids, np.ones(len(ids)) if confidences is None else confidences]
        )
        return rows

    samples = [
        Sample(
            rank, "eye00001", 0.5, _IMAGE, padded(*truth), padded(*detected(random, truth, 0, len(LESIONS)))
        )
        for rank, truth in zip(_RANKS, truths, strict=False)
    ]
    return _results("detection", scores_of, LESIONS, samples=lambda run: samples)


def classification_results(classes=ANGLES):
    random, count = np.random.default_rng(0), len(classes)
    patients = np.arange(160) // 2

    def scored(skill, seed):
        logits = random.normal(np.eye(count)[patients % count] * (1 + skill))
        return classification_scores(
            special.softmax(logits, axis=1), patients % count, classes, seed=seed, patients=patients
        )

    made = Generated(random.integers(0, 256, (9, 16, 16, 3), np.uint8), *random.normal(size=(2, 12, 5)))
    samples = [Sample(rank, "scan00001", 0.5, _IMAGE, np.array(1), np.eye(count)[0]) for rank in _RANKS]
    return _results(
        "classification",
        lambda skill, seed: decided(scored(skill, seed), scored(skill, seed)),
        classes,
        samples=lambda run: samples,
        generated=lambda run: made if run == "run0000" else None,
    )
