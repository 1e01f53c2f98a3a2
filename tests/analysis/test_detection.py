import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from analysis.coco_oracle import coco_scores
from analysis.simulated_tasks import LESIONS, Boxes, detected, detection_scores, random_boxes
from pupiltune_analysis.comparison import compare_scores
from pupiltune_analysis.detection import score_image
from pupiltune_analysis.grids import grid_of
from pupiltune_analysis.grids.detection import resamples
from pupiltune_analysis.scores import by_class, by_image, headline, read_scores, write_scores
from pupiltune_spaces.errors import InputError


def study(seed=0, images=40, false=3, shares=(0.6, 0.25, 0.05, 0.1), skill=0.0):
    random = np.random.default_rng(seed)
    truths = [random_boxes(random, random.integers(0, 5), shares) for _ in range(images)]
    return truths, [
        detected(random, truth, skill, len(shares), random.integers(false + 1)) for truth in truths
    ]


def with_ties(truths, predictions):
    """Coarse corners give equal overlaps, some just on a threshold, and coarse confidences equal ranks."""
    return (
        [Boxes(np.round(truth.corners / 20) * 20, truth.ids) for truth in truths],
        [Boxes(np.round(own.corners / 20) * 20, own.ids, own.confidences.round(1)) for own in predictions],
    )


def under_false_boxes(truths, predictions):
    """Some right boxes fall past their class's hundredth."""
    return truths, [own._replace(confidences=own.confidences % 0.2) for own in predictions]


def between_two_true_boxes():
    """The first prediction overlaps both alike, and its choice decides whether the second finds one."""
    truth = Boxes(np.array([[0, 0, 20, 20], [4, 0, 24, 20]]), np.zeros(2, int))
    return [truth], [Boxes(np.array([[2, 0, 22, 20], [7, 0, 27, 20]]), truth.ids, np.array([0.9, 0.8]))]


STUDIES = {
    "plain": study,
    "ties": lambda: with_ties(*study(1, 80)),
    "equal overlaps": between_two_true_boxes,
    "a class that no label shows": lambda: study(2, shares=(0.7, 0, 0.3, 0)),
    "over 100 boxes of a class": lambda: under_false_boxes(*study(3, 12, false=900)),
    "a hundred true boxes, whose recalls fall on the levels": lambda: (
        truths := [random_boxes(np.random.default_rng(index), 4, (1, 0, 0, 0)) for index in range(25)],
        [detected(np.random.default_rng(index), truth, 0, 4) for index, truth in enumerate(truths)],
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_precision_and_recall_equal_pycocotools(name):
    truths, predictions = STUDIES[name]()
    scores = detection_scores(truths, predictions, per_group=3)
    scores = scores.take(np.random.default_rng(0).permutation(len(scores)))
    (overall, classes), grid = coco_scores(truths, predictions, 3), grid_of(scores)
    assert {metric: grid.by_seed(metric, None)[0] for metric in overall} == pytest.approx(overall, abs=1e-9)
    assert by_class(scores) == pytest.approx({LESIONS[index]: ap for index, ap in classes.items()}, abs=1e-9)
    assert headline(scores) == pytest.approx(overall["map"], abs=1e-9)


def test_a_resample_scores_as_pycocotools_does_on_repeated_groups():
    truths, predictions = study(images=18)
    (one,) = grid_of(detection_scores(truths, predictions, per_group=2)).passes[0]
    for resample in (0, 1, 999):
        images = np.repeat(np.arange(18), np.repeat(resamples(9)[:, resample], 2))
        expected, _ = coco_scores([truths[i] for i in images], [predictions[i] for i in images], 3)
        found = {metric: one.resampled[metric, None][resample] for metric in expected}
        assert found == pytest.approx(expected, abs=1e-9)


def squares(*rows):
    """From rows of left edge, class id and perhaps confidence."""
    left, ids, *confidences = np.array(rows, float).T
    return Boxes(np.stack([left, 0 * left, left + 10, 0 * left + 10], axis=1), ids.astype(int), *confidences)


def test_counts_at_the_operating_point_and_unknowns_by_hand():
    truth = squares((0, 0), (20, 0), (40, 1), (60, 3), (80, 3), (100, 3), (120, 3), (1, 3))
    found = squares(
        *[(0, 0, 0.3), (20, 0, 0.29), (200, 0, 0.9)],  # right, too faint, false
        *[(60, 3, 0.8), (80, 1, 0.7), (80, 2, 0.7), (100, 1, 0.1)],  # found, mislabelled twice, faintly so
    )
    grid = grid_of(detection_scores([truth], [found]))
    expected = {"precision": 0.25, "recall": 0.25, "f1": 0.25, "unknown_recall": 0.2, "unknown_as_known": 0.2}
    assert {metric: grid.by_seed(metric, None)[0] for metric in expected} == pytest.approx(expected)
    assert [grid.count(what, None) for what in ("labeled", "missed", "false")] == [3, 2, 3]


@pytest.mark.parametrize(("mislabelled", "significant"), [(0, False), (4, False), (12, True)])
def test_a_few_mislabelled_unknowns_prove_neither_a_difference_nor_a_tie(mislabelled, significant):
    """As the sign test has it: four images against none give p = 0.125."""
    truths, right, wrong = [squares((0, 0), (20, 3))] * 72, squares((0, 0, 0.9)), squares((20, 0, 0.9))
    a, b = (detection_scores(truths, [wrong] * count + [right] * (72 - count)) for count in (mislabelled, 0))
    (found,) = (own for own in compare_scores(a, b).details if own.metric == "unknown_as_known")
    assert found.difference == pytest.approx(mislabelled / 72)
    assert found.ci_high > found.difference + 1 / 72
    assert found.significant == significant


def test_images_rank_by_their_own_average_precision():
    nothing = Boxes(np.empty((0, 4)), np.empty(0), np.empty(0))
    truths = [squares((0, 0)), squares((0, 0)), squares((0, 0)), nothing]
    found = [squares((0, 0, 0.1)), squares((0, 0, 0.5), (50, 1, 0.9)), nothing, squares((0, 0, 0.9))]
    assert by_image(detection_scores(truths, found)) == {"eye00000": 1, "eye00001": 0.5, "eye00002": 0}
    assert headline(detection_scores(truths, [nothing] * 4)) == 0
    with pytest.raises(InputError, match="mAP is undefined"):
        headline(detection_scores(truths[3:], found[3:]))


def test_folds_that_share_images_out_are_pooled_and_those_that_repeat_them_averaged():
    first, second = (detection_scores(*study(skill=skill)) for skill in (0, 1))

    def in_fold(scores, fold):
        return scores.set_column(2, "fold", pa.repeat(fold, len(scores)))

    assert headline(pa.concat_tables([in_fold(first[:9], 1), in_fold(first[9:], 0)])) == headline(first)
    both = pa.concat_tables([in_fold(first, 0), in_fold(second, 1)])
    assert headline(both) == pytest.approx((headline(first) + headline(second)) / 2)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_files_round_trip_with_their_tags(tmp_path, suffix):
    scores = detection_scores(*study(), classes=["=1+1", 'a,"b";c', "瞳", "unknown"])
    scores = scores.append_column(
        "tag_Light Level", pc.if_else(pc.ends_with(scores["image"], "1"), "007", None)
    )
    write_scores(scores, tmp_path / f"scores{suffix}")
    assert read_scores(tmp_path / f"scores{suffix}").equals(scores)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[0.5]", "0.5", "line 2: confidences is '0.5', but must be a JSON list"),
        ("[0.5]", "[]", "eye00000, confidences must be as many as class_ids"),
        ("[0.5]", "[null]", "confidences must be numbers"),
        ("[2]", "[4]", "true_ids must be positions in classes"),
        ("matches", "hits", "lacks the column matches"),
    ],
)
def test_a_damaged_csv_names_the_cause(tmp_path, old, new, message):
    path = tmp_path / "scores.csv"
    write_scores(detection_scores([squares((0, 2))], [squares((0, 1, 0.5))]), path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_scores(path)


def test_a_class_id_outside_the_classes_is_refused():
    with pytest.raises(InputError, match="class id 4"):
        score_image(*squares((0, 4, 0.5)), *squares((0, 0))[:2], LESIONS)
