"""How often intervals and verdicts are right for classification and detection, on simulated studies.

The suite runs a few cases. `PUPILTUNE_FULL_SIMULATION=1 pytest -s` prints the tables of docs/statistics.md.
"""

import os

import numpy as np
import pyarrow as pa
import pytest
from scipy import special

from analysis.simulated_tasks import ANGLES, detected, detection_scores, random_boxes
from pupiltune_analysis.grids import detection, grid_of
from pupiltune_analysis.grids.classification import Calls, ClassificationGrid
from pupiltune_analysis.significance import seed_group_test

FULL = bool(os.environ.get("PUPILTUNE_FULL_SIMULATION"))


def cases(names, quick, others):
    return pytest.mark.parametrize(names, sorted([*quick, *others]) if FULL else quick)


def cohort(random, patients, positive_share):
    """The patient and class of each image. A patient has one to six, of one class."""
    patient = np.repeat(np.arange(patients), random.integers(1, 7, patients))
    return patient, (patient < patients * positive_share).astype(int)


def noise(random, patient):
    """Of variance 1, half of which a patient's images share."""
    return (random.normal(size=patient[-1] + 1)[patient] + random.normal(size=len(patient))) / 2**0.5


def classified(logits, patient, truth):
    """The grid for logits (seeds, images); far quicker to make than its table."""
    calls = [
        Calls(truth, (own > 0)[None].astype(int), special.expit(np.stack([-own, own], axis=1))[None], [0.5])
        for own in logits
    ]
    names = list(map(str, patient))
    return ClassificationGrid("image", list(range(len(logits))), names, names, list(ANGLES), calls)


def verdict(contrast):
    return seed_group_test([contrast.a - contrast.b], contrast.group_df, contrast.slack).p_value < 0.05


@cases(
    ("seeds", "patients", "positive_share", "auc"),
    [(1, 60, 0.5, 0.75), (3, 140, 0.25, 0.9)],
    [(1, *size, auc) for size in ((20, 0.5), (40, 0.25), (200, 0.25)) for auc in (0.75, 0.9, 0.97)]
    + [(1, 60, 0.5, 0.97), (1, 200, 0.25, 0.99), (3, 40, 0.25, 0.9), (2, 140, 0.25, 0.9)],
)
def test_intervals_cover_the_truth_with_several_images_a_patient(seeds, patients, positive_share, auc):
    random = np.random.default_rng([seeds, patients, round(100 * auc)])
    luck = 0.1 * (seeds > 1)  # how far a seed moves the gap between the classes
    gap = (2 + luck**2) ** 0.5 * special.ndtri(auc)
    right = special.ndtr(gap / (4 + luck**2) ** 0.5)
    truths, covered = {"auc": auc} | dict.fromkeys(["accuracy", "sensitivity", "specificity"], right), []
    for _ in range(2000 if FULL else 400):
        patient, truth = cohort(random, patients, positive_share)
        errors = 0.8**0.5 * noise(random, patient) + 0.2**0.5 * np.array(
            [noise(random, patient) for _ in range(seeds)]
        )
        grid = classified(random.normal(gap, luck, (seeds, 1)) * (truth - 0.5) + errors, patient, truth)
        intervals = {metric: grid.interval(metric, None) for metric in truths}
        covered.append([low <= truths[metric] <= high for metric, (low, high) in intervals.items()])
    rates = dict(zip(truths, np.mean(covered, axis=0), strict=True))
    print(f"\n{seeds} seeds, {patients} patients, AUC {auc}:", *(f"{m} {r:.1%}" for m, r in rates.items()))
    assert min(rates.values()) >= 0.92
    # With ten patients of a class, intervals are known to be too wide, as docs/statistics.md says.
    assert max(rates.values()) <= (0.99 if patients * positive_share <= 10 else 0.98)


def classifier_verdicts(patients, seeds, studies, gain=0.0):
    """The rates of significant differences in AUC and accuracy, and by DeLong's test."""
    random, found = np.random.default_rng(1), []
    for _ in range(studies):
        patient, truth = cohort(random, patients, 0.5)
        shared, grids = noise(random, patient), []
        for auc in (0.85 + gain, 0.85):
            gaps = 2**0.5 * special.ndtri(auc) + random.normal(0, 0.1 * (seeds > 1), (seeds, 1))
            own, of_seeds = noise(random, patient), np.array([noise(random, patient) for _ in range(seeds)])
            errors = 0.6**0.5 * shared + 0.2**0.5 * (own + of_seeds)
            grids.append(classified(gaps * (truth - 0.5) + errors, patient, truth))
        auc, accuracy = (grids[0].contrast(grids[1], metric, None) for metric in ("auc", "accuracy"))
        found.append([verdict(auc), verdict(accuracy), (auc.side_tests.delong_p or 1) < 0.05])
    return np.mean(found, axis=0)


@cases(
    ("patients", "seeds"),
    [(40, 3)],
    [(10, 1), (10, 2), (10, 3), (40, 1), (40, 2), (200, 1), (200, 2), (200, 3)],
)
def test_equal_classifiers_rarely_differ(patients, seeds):
    auc, accuracy, delong = classifier_verdicts(patients, seeds, 1000 if FULL else 300)
    print(
        f"\n{patients} patients, {seeds} seeds: AUC {auc:.1%}, accuracy {accuracy:.1%}, DeLong {delong:.1%}"
    )
    assert max(auc, accuracy) <= 0.1


def test_a_better_classifier_is_found():
    found, _, _ = classifier_verdicts(140, 3, 500 if FULL else 40, gain=0.06)
    print(f"\na gain of 0.06 AUC on 140 patients: found {found:.1%}")
    assert found > 0.6


def detector_verdicts(groups, seeds, studies, gain=0.0):
    """The rates of significant differences in mAP: by the verdict, and by a plain percentile bootstrap."""
    random, found, per_group = np.random.default_rng(1), [], max(24 // groups, 1)
    for _ in range(studies):
        truths = [random_boxes(random, random.integers(1, 4), (0.8, 0.2)) for _ in range(groups * per_group)]
        grids = []
        for skill in (gain, 0):
            skills = np.repeat(random.normal(skill, 0.3, groups), per_group)
            tables = [
                detection_scores(
                    truths,
                    [
                        detected(random, truth, own + luck, 2, 1)
                        for truth, own in zip(truths, skills, strict=True)
                    ],
                    ["common", "rare"],
                    seed=seed,
                    per_group=per_group,
                )
                for seed, luck in enumerate(random.normal(0, 0.1 * (seeds > 1), seeds))
            ]
            grids.append(grid_of(pa.concat_tables(tables)))
        a, b = (np.array([own[0].resampled["map", None] for own in grid.passes]) for grid in grids)
        plain = np.take_along_axis(a - b, random.integers(seeds, size=a.shape), axis=0).mean(axis=0)
        low, high = np.quantile(plain, [0.025, 0.975])
        found.append([verdict(grids[0].contrast(grids[1], "map", None)), not low <= 0 <= high])
    return np.mean(found, axis=0)


@pytest.fixture
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(detection, "RESAMPLES", 200)
    monkeypatch.setattr(detection, "resamples", detection.resamples.__wrapped__)


@cases(("groups", "seeds"), [(8, 2)], [(3, 1), (3, 2), (40, 1), (40, 3)])
def test_equal_detectors_rarely_differ(groups, seeds, fewer_resamples):
    wrong, plain = detector_verdicts(groups, seeds, 400 if FULL else 40)
    print(f"\n{groups} groups, {seeds} seeds: mAP {wrong:.1%}, by a percentile bootstrap {plain:.1%}")
    assert wrong <= 0.1


def test_a_better_detector_is_found(fewer_resamples):
    found, _ = detector_verdicts(40, 3, 100 if FULL else 6, gain=0.6)
    print(f"\na better detector on 40 images: found {found:.1%}")
    assert found > 0.6
