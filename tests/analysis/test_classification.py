import numpy as np
import pyarrow as pa
import pytest
from scipy import special, stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from analysis.simulated_tasks import classification_scores
from pupiltune_analysis.classification import decided, operating_threshold, roc_curve
from pupiltune_analysis.comparison import compare_scores
from pupiltune_analysis.grids import grid_of
from pupiltune_analysis.scores import by_class, by_image, headline, read_scores, write_scores
from pupiltune_spaces.errors import InputError


def binary(seed=0, count=90, skill=1.5):
    """Probabilities with ties, and their labels."""
    random = np.random.default_rng(seed)
    truth = (np.arange(count) % 3 == 0).astype(int)
    return special.expit(random.normal(skill * truth - 1.5)).round(2), truth


def test_two_classes_equal_scikit_learn_at_the_threshold_from_validation():
    (values, truth), (val_values, val_truth) = binary(0), binary(1)
    scores = decided(classification_scores(values, truth), classification_scores(val_values, val_truth))
    threshold = scores["threshold"][0].as_py()
    false, true, _ = metrics.roc_curve(val_truth, val_values)
    reached = metrics.balanced_accuracy_score(val_truth, val_values >= threshold, adjusted=True)
    assert reached == pytest.approx((true - false).max())
    assert threshold not in val_values
    grid, called = grid_of(scores), values >= threshold
    expected = {
        "auc": metrics.roc_auc_score(truth, values),
        "accuracy": metrics.accuracy_score(truth, called),
        "sensitivity": metrics.recall_score(truth, called),
        "specificity": metrics.recall_score(truth, called, pos_label=0),
    }
    assert {metric: grid.by_seed(metric, None)[0] for metric in expected} == pytest.approx(expected)
    assert grid.confusion() == pytest.approx(metrics.confusion_matrix(truth, called))
    curve = metrics.roc_curve(truth, values, drop_intermediate=False)
    assert np.array(roc_curve(values, truth == 1)) == pytest.approx(np.array(curve)[[2, 0, 1], 1:])


def test_more_classes_equal_scikit_learn():
    random, classes = np.random.default_rng(0), ["a", "b", "c", "d"]
    truth = random.choice(4, 120, p=[0.5, 0.3, 0.1, 0.1])
    values = special.softmax(random.normal(np.eye(4)[truth]), axis=1)
    scores = classification_scores(values, truth, classes).take(random.permutation(120))
    assert decided(scores, scores) == scores
    grid, called = grid_of(scores), values.argmax(axis=1)
    rest = metrics.multilabel_confusion_matrix(truth, called)[:, 0]
    expected = {
        "auc": metrics.roc_auc_score(truth, values, multi_class="ovr"),
        "accuracy": metrics.accuracy_score(truth, called),
        "sensitivity": metrics.recall_score(truth, called, average="macro"),
        "specificity": np.mean(rest[:, 0] / rest.sum(axis=1)),
    }
    assert {metric: grid.by_seed(metric, None)[0] for metric in expected} == pytest.approx(expected)
    each = metrics.roc_auc_score(truth, values, multi_class="ovr", average=None)
    assert by_class(scores) == pytest.approx(dict(zip(classes, each, strict=True)))
    assert by_image(scores)["scan00007"] == values[7, truth[7]]


def test_with_one_image_a_patient_auc_is_tested_as_delong_does():
    (first, truth), (second, _) = binary(0), binary(1, skill=0.5)
    wins = np.array([np.sign(own[truth == 1, None] - own[truth == 0]) / 2 + 0.5 for own in (first, second)])
    covariance = np.cov(wins.mean(axis=2)) / wins.shape[1] + np.cov(wins.mean(axis=1)) / wins.shape[2]
    variance = [1, -1] @ covariance @ [1, -1]
    z = (wins[0].mean() - wins[1].mean()) / variance**0.5
    a, b = (grid_of(classification_scores(own, truth)) for own in (first, second))
    contrast = a.contrast(b, "auc", None)
    assert (contrast.side_tests.delong_z, contrast.side_tests.delong_p) == pytest.approx(
        (z, 2 * stats.norm.sf(z))
    )
    assert ((contrast.a - contrast.b).deviations ** 2).sum() == pytest.approx(variance)


def test_copies_of_a_patients_image_do_not_narrow_an_interval():
    values, truth = binary(count=600)
    once = grid_of(classification_scores(values, truth))
    copies = [np.repeat(column, 4) for column in (values, truth, np.arange(600))]
    copied = grid_of(classification_scores(*copies[:2], patients=copies[2]))
    for metric in ("auc", "accuracy", "sensitivity", "specificity"):
        assert copied.interval(metric, None) == pytest.approx(once.interval(metric, None), abs=1e-3)
    wilson = proportion_confint(((values > 0.5) == truth).sum(), 600, method="wilson")
    assert once.interval("accuracy", None) == pytest.approx(wilson, abs=1e-3)


def test_a_perfect_score_still_has_an_interval_and_one_patient_none():
    truth = np.arange(20) % 2
    perfect = grid_of(classification_scores(truth * 1.0, truth))
    for metric in ("auc", "sensitivity"):
        low, high = perfect.interval(metric, None)
        assert 0.6 < low < 0.95
        assert high == pytest.approx(1)
    one_positive = grid_of(
        classification_scores(truth * 1.0, truth, patients=np.where(truth, 99, np.arange(20)))
    )
    assert one_positive.interval("sensitivity", None) is None
    assert one_positive.interval("auc", None) is None


def test_an_error_never_raises_the_lower_end_of_an_interval():
    patients = np.arange(140) // 2
    truth = patients % 2
    perfect = 0.8 * truth + np.linspace(0.05, 0.15, 140)
    flawed = np.where(np.arange(140) == 2, 0.148, perfect)
    better, worse = (
        grid_of(classification_scores(own, truth, patients=patients)) for own in (perfect, flawed)
    )
    for metric in ("auc", "accuracy", "sensitivity"):
        assert worse.by_seed(metric, None) < better.by_seed(metric, None)
        assert worse.interval(metric, None)[0] <= better.interval(metric, None)[0]


def test_two_perfect_classifiers_are_not_proven_equal():
    truth = np.arange(100) % 2
    found = compare_scores(*[classification_scores(truth * 1.0, truth)] * 2)
    assert (found.p_value, found.ci_high) == pytest.approx((1, stats.t.isf(0.025, 99) / 100))


def test_one_class_has_no_auc_and_no_threshold():
    scores = classification_scores(np.array([0.2, 0.9]), np.array([0, 0]))
    assert operating_threshold(scores) is None
    assert grid_of(scores).by_seed("specificity", None) == [0.5]
    with pytest.raises(InputError, match=r"AUC is undefined.*one class"):
        headline(scores)


def test_a_network_that_has_diverged_scores_as_a_guess():
    assert headline(classification_scores(np.full(4, np.nan), np.arange(4) % 2)) == 0.5


def test_folds_that_each_score_every_image_are_averaged():
    folds = [
        classification_scores(*binary(fold)).set_column(2, "fold", pa.repeat(fold, 90)) for fold in (0, 1)
    ]
    assert headline(pa.concat_tables(folds)) == pytest.approx(np.mean([headline(fold) for fold in folds]))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_files_round_trip(tmp_path, suffix):
    scores = classification_scores(*binary(), classes=["0", "-瞳, é"])
    for table in (scores, decided(scores, scores)):
        write_scores(table, tmp_path / f"scores{suffix}")
        assert read_scores(tmp_path / f"scores{suffix}").equals(table)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.75]", "75]", "probabilities must be fractions"),
        (", 0.75]", "]", "probabilities must be as many as classes"),
        (",open,", ",ajar,", "label must be one of classes"),
    ],
)
def test_a_damaged_csv_names_the_cause(tmp_path, old, new, message):
    path = tmp_path / "scores.csv"
    write_scores(classification_scores(np.array([0.75]), np.array([0])), path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_scores(path)
