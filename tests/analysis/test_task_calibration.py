"""How often intervals and verdicts are right for classification and detection, on simulated studies.

`pytest -s -m slow` prints the tables of docs/statistics.md. The other cases are a quick look at each.
"""

import numpy as np
import pyarrow as pa
import pytest
from scipy import special

from analysis.simulated_tasks import ANGLES, detected, detection_scores, random_boxes
from pupiltune_analysis.grids import detection, grid_of
from pupiltune_analysis.grids.classification import Calls, ClassificationGrid
from pupiltune_analysis.significance import seed_group_test


def cases(names, quick, slow, studies):
    """The quick case ends with its number of studies, and each slow one has `studies`."""
    marked = [pytest.param(*case, studies, marks=pytest.mark.slow) for case in sorted(slow)]
    return pytest.mark.parametrize((*names, "studies"), [quick, *marked])


def cohort(random, patients, positive_share, most=6):
    """The patient and class of each image. A patient's images are of one class."""
    patient = np.repeat(np.arange(patients), random.integers(1, most + 1, patients))
    return patient, (patient < patients * positive_share).astype(int)


def noise(random, patient, shared=0.5):
    """Of variance 1, part of which a patient's images share."""
    of_patients = random.normal(0, shared**0.5, patient[-1] + 1)
    return of_patients[patient] + random.normal(0, (1 - shared) ** 0.5, len(patient))


def classified(logits, patient, truth):
    """The grid for logits (seeds, images); far quicker to make than its table."""
    calls = [
        Calls(truth, (own > 0)[None].astype(int), special.expit(np.stack([-own, own], axis=1))[None], [0.5])
        for own in logits
    ]
    names = list(map(str, patient))
    return ClassificationGrid("image", list(range(len(logits))), names, names, list(ANGLES), calls)


def covers(grid, truths):
    intervals = {metric: grid.interval(metric, None) for metric in truths}
    return [low <= truths[metric] <= high for metric, (low, high) in intervals.items()]


def estimate(contrast):
    return seed_group_test([contrast.a - contrast.b], contrast.group_df, contrast.slack)


def verdict(contrast):
    return estimate(contrast).p_value < 0.05


@cases(
    ("seeds", "patients", "positive_share", "auc"),
    (3, 140, 0.25, 0.9, 400),
    [(1, *size, auc) for size in ((20, 0.5), (40, 0.25), (200, 0.25)) for auc in (0.75, 0.9, 0.97)]
    + [(1, 60, 0.5, 0.75), (1, 60, 0.5, 0.97), (1, 200, 0.25, 0.99), (3, 80, 0.5, 0.99)]
    + [(3, 40, 0.25, 0.9), (2, 140, 0.25, 0.9), (3, 140, 0.25, 0.9)],
    2000,
)
def test_intervals_cover_the_truth_with_several_images_a_patient(
    seeds, patients, positive_share, auc, studies
):
    random = np.random.default_rng([seeds, patients, round(100 * auc)])
    luck = 0.1 * (seeds > 1)  # how far a seed moves the gap between the classes
    gap = (2 + luck**2) ** 0.5 * special.ndtri(auc)
    right = special.ndtr(gap / (4 + luck**2) ** 0.5)
    truths, covered = {"auc": auc} | dict.fromkeys(["accuracy", "sensitivity", "specificity"], right), []
    for _ in range(studies):
        patient, truth = cohort(random, patients, positive_share)
        errors = 0.8**0.5 * noise(random, patient) + 0.2**0.5 * np.array(
            [noise(random, patient) for _ in range(seeds)]
        )
        grid = classified(random.normal(gap, luck, (seeds, 1)) * (truth - 0.5) + errors, patient, truth)
        covered.append(covers(grid, truths))
    rates = dict(zip(truths, np.mean(covered, axis=0), strict=True))
    print(f"\n{seeds} seeds, {patients} patients, AUC {auc}:", *(f"{m} {r:.1%}" for m, r in rates.items()))
    assert min(rates.values()) >= 0.92
    # Where few errors are expected, an interval can miss on one side only, as docs/statistics.md says.
    assert max(rates.values()) <= (0.99 if patients * positive_share * (1 - auc) <= 1 else 0.98)


@cases(("auc",), (0.97, 300), [(0.75,), (0.97,)], 2000)
def test_intervals_cover_the_truth_with_many_near_copies_a_patient(auc, studies):
    random, gap, covered = np.random.default_rng(0), 2**0.5 * special.ndtri(auc), []
    truths = {"auc": auc, "sensitivity": special.ndtr(gap / 2)}
    for _ in range(studies):
        patient, truth = cohort(random, 20, 0.5, most=30)
        logits = gap * (truth - 0.5) + noise(random, patient, shared=0.9)
        covered.append(covers(classified([logits], patient, truth), truths))
    rates = np.mean(covered, axis=0)
    print(f"\nnear copies, AUC {auc}: AUC {rates[0]:.1%}, sensitivity {rates[1]:.1%}")
    assert rates.min() >= 0.9


def classifiers(random, patients, seeds, aucs, most=6):
    """Two that err alike for the most part."""
    patient, truth = cohort(random, patients, 0.5, most)
    shared, grids, luck = noise(random, patient), [], 0.1 * (seeds > 1)
    for auc in aucs:
        gaps = random.normal((2 + luck**2) ** 0.5 * special.ndtri(auc), luck, (seeds, 1))
        own, of_seeds = noise(random, patient), np.array([noise(random, patient) for _ in range(seeds)])
        errors = 0.6**0.5 * shared + 0.2**0.5 * (own + of_seeds)
        grids.append(classified(gaps * (truth - 0.5) + errors, patient, truth))
    return grids


@cases(("better", "worse"), (0.999, 0.995, 100), [(0.999, 0.995), (0.99, 0.97), (0.99, 0.95)], 1000)
def test_a_difference_in_auc_is_covered_near_the_ceiling(better, worse, studies):
    random, found = np.random.default_rng(0), []
    for _ in range(studies):
        a, b = classifiers(random, 80, 3, (better, worse), most=2)
        gain = estimate(a.contrast(b, "auc", None))
        found.append([abs(gain.difference - (better - worse)) <= gain.margin, gain.p_value < 0.05])
    covered, significant = np.mean(found, axis=0)
    print(f"\nAUC {better} against {worse}: covered {covered:.1%}, significant {significant:.1%}")
    assert covered >= 0.9  # a symmetric interval, though the difference is skewed


def classifier_verdicts(patients, seeds, studies, gain=0.0):
    """The rates of significant differences in AUC and accuracy, and by DeLong's test."""
    random, found = np.random.default_rng(1), []
    for _ in range(studies):
        a, b = classifiers(random, patients, seeds, (0.85 + gain, 0.85))
        auc, accuracy = (a.contrast(b, metric, None) for metric in ("auc", "accuracy"))
        found.append([verdict(auc), verdict(accuracy), (auc.side_tests.delong_p or 1) < 0.05])
    return np.mean(found, axis=0)


@cases(
    ("patients", "seeds"),
    (40, 3, 200),
    [(patients, seeds) for patients in (10, 40, 200) for seeds in (1, 2, 3)],
    1000,
)
def test_equal_classifiers_rarely_differ(patients, seeds, studies):
    auc, accuracy, delong = classifier_verdicts(patients, seeds, studies)
    print(
        f"\n{patients} patients, {seeds} seeds: AUC {auc:.1%}, accuracy {accuracy:.1%}, DeLong {delong:.1%}"
    )
    assert max(auc, accuracy) <= 0.1


@cases((), (40,), [()], 500)
def test_a_better_classifier_is_found(studies):
    found, _, _ = classifier_verdicts(140, 3, studies, gain=0.06)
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


@cases(("groups", "seeds"), (8, 2, 40), [(3, 1), (3, 2), (8, 2), (40, 1), (40, 3)], 400)
def test_equal_detectors_rarely_differ(groups, seeds, studies, fewer_resamples):
    wrong, plain = detector_verdicts(groups, seeds, studies)
    print(f"\n{groups} groups, {seeds} seeds: mAP {wrong:.1%}, by a percentile bootstrap {plain:.1%}")
    assert wrong <= 0.1


@cases((), (6,), [()], 100)
def test_a_better_detector_is_found(studies, fewer_resamples):
    found, _ = detector_verdicts(40, 3, studies, gain=0.6)
    print(f"\na better detector on 40 images: found {found:.1%}")
    assert found > 0.6
