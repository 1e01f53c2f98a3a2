import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from rich.console import Console
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from analysis.simulated import differences, scores_of
from pupiltune_analysis.comparison import compare_scores
from pupiltune_analysis.scores import headline
from pupiltune_analysis.significance import holm, paired_tests
from pupiltune_analysis.terminal import print_comparison
from pupiltune_spaces.errors import InputError

FRAMES = [5, 20, 9, 31]


def dice_pair(frames=FRAMES, seeds=3):
    random = np.random.default_rng(1)
    return (0.5 + differences(random, frames, seeds, gain) for gain in (0.1, 0))


def pair(frames=FRAMES, seeds=3):
    return (scores_of(dice, frames) for dice in dice_pair(frames, seeds))


def changed(scores, name, values):
    return scores.set_column(scores.column_names.index(name), name, values)


def assert_equals_t_test(found, expected):
    assert [found.p_value, found.ci_low, found.ci_high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )


def test_videos_of_equal_length_give_the_textbook_quasi_f():
    random = np.random.default_rng(0)
    gaps = 0.05 + random.normal(0, 0.03, (4, 1)) + random.normal(0, 0.03, 6) + random.normal(0, 0.01, (4, 6))
    seed, video = np.indices(gaps.shape).reshape(2, -1)
    cells = pd.DataFrame({"gap": gaps.ravel(), "seed": seed, "video": video})
    anova = anova_lm(ols("gap ~ C(seed) + C(video)", cells).fit())
    denominator = anova["mean_sq"] @ [1, 1, -1]
    freedom = denominator**2 / (anova["mean_sq"] ** 2 / anova["df"])[:2].sum()
    a, b = (scores_of(0.5 + np.repeat(gap, 7, axis=1), [7] * 6) for gap in (gaps, 0 * gaps))
    expected = stats.f.sf(gaps.size * gaps.mean() ** 2 / denominator, 1, freedom)
    assert compare_scores(a, b).p_value == pytest.approx(expected)


def test_one_seed_is_a_t_test_over_videos_and_says_so():
    a, b = dice_pair([6] * 5, seeds=1)
    found = compare_scores(scores_of(a, [6] * 5, seeds=[0]), scores_of(b, [6] * 5, seeds=[7]))
    assert_equals_t_test(found, stats.ttest_rel(a.reshape(5, 6).mean(1), b.reshape(5, 6).mean(1)))
    assert "With one seed" in found.caveats[0]
    assert "A beats B, as trained here" in found.sentence("A", "B")


def test_one_video_is_a_t_test_over_seeds_paired_unpaired_or_against_a_fixed_model():
    a, b = dice_pair([30], seeds=4)
    first = scores_of(a, [30])
    paired = compare_scores(first, scores_of(b, [30]))
    assert_equals_t_test(paired, stats.ttest_rel(a.mean(1), b.mean(1)))
    assert "With one video" in paired.caveats[0]
    unpaired = compare_scores(first, scores_of(b[:3], [30], seeds=[10, 11, 12]))
    assert_equals_t_test(unpaired, stats.ttest_ind(a.mean(1), b[:3].mean(1), equal_var=False))
    fixed = compare_scores(first, changed(scores_of(b[:1], [30]), "seed", pa.nulls(30)))
    assert_equals_t_test(fixed, stats.ttest_1samp(a.mean(1) - b[0].mean(), 0))
    assert "single model" in fixed.caveats[0]


def test_one_seed_and_one_video_give_no_verdict():
    found = compare_scores(*pair([30], seeds=1))
    assert (found.p_value, found.ci_low, found.significant, len(found.caveats)) == (None, None, False, 2)
    assert "cannot be told from chance" in found.sentence("A", "B")
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["difference"] == found["difference"]


def test_equal_scores_do_not_differ():
    a, _ = pair()
    found = compare_scores(a, a)
    assert (found.difference, found.ci_low, found.ci_high, found.p_value) == (0, 0, 0, 1)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["paired_t"] is None


@pytest.mark.parametrize("count", [2, 6, 14, 30, 50, 51, 400])
@pytest.mark.parametrize("decimals", [1, 9])
def test_per_image_tests_equal_scipy(count, decimals):
    gaps = np.random.default_rng(count).normal(0.05, 0.3, count).round(decimals)
    found, t = paired_tests(gaps), stats.ttest_rel(gaps, 0 * gaps)
    assert [found.paired_t, found.paired_t_p] == pytest.approx([t.statistic, t.pvalue])
    assert found.wilcoxon_p == pytest.approx(stats.wilcoxon(gaps).pvalue)
    assert found.effect_size == pytest.approx(t.statistic / count**0.5)


def test_holm_equals_statsmodels():
    p_values = [*np.random.default_rng(0).random(12) ** 3, 0.01, 0.01, 1]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("per_volume", [False, True])
def test_the_difference_is_in_macro_dice_whatever_the_row_order(per_volume):
    random = np.random.default_rng(0)
    dice = random.uniform(0.3, 0.9, (2, 3, sum(FRAMES), 2))
    dice[:, :, ::3, 1] = np.nan
    a, b = (scores_of(side, FRAMES, classes=["iris", "lens"]) for side in dice)
    found = compare_scores(a, b.take(random.permutation(len(b))), per_volume=per_volume)
    ordered = compare_scores(a, b, per_volume=per_volume)
    assert [d.p_value for d in (found, *found.details)] == pytest.approx(
        [d.p_value for d in (ordered, *ordered.details)]
    )
    assert found.difference == pytest.approx(
        headline(a, per_volume=per_volume) - headline(b, per_volume=per_volume)
    )
    assert ordered.swapped().to_dict() == compare_scores(b, a, per_volume=per_volume).to_dict()
    if not per_volume:
        assert found.paired_t == pytest.approx(stats.ttest_rel(*np.nanmean(dice, 3).mean(1)).statistic)
        lens = next(d for d in found.details if (d.metric, d.class_name) == ("dice", "lens"))
        assert lens.difference == pytest.approx(np.nanmean(dice[0, ..., 1] - dice[1, ..., 1]))


def test_folds_are_pooled_or_averaged():
    a, b = pair()
    fold = pc.ends_with(a["group"], "1").cast(pa.int64())
    assert compare_scores(changed(a, "fold", fold), b) == compare_scores(a, b)
    both = pa.concat_tables(changed(s, "fold", pa.repeat(index, len(s))) for index, s in enumerate((a, b)))
    assert compare_scores(both, b).difference == pytest.approx(compare_scores(a, b).difference / 2)


def test_the_fewest_columns_are_enough_and_the_test_split_is_the_default():
    a, b = pair()
    val = changed(b, "split", pa.repeat("val", len(b)))
    few = pa.concat_tables([val, a]).drop_columns(["fold", "volume", "iou"])
    assert compare_scores(few, b).p_value == compare_scores(a, b).p_value
    assert compare_scores(few, val, split="val").difference == 0
    assert compare_scores(val, val).split == "val"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.filter(pc.field("image") != "video0_0002"), "images: only the first has video0_0002"),
        (lambda s: s.slice(1), "seed 0 lacks video0_0000"),
        (lambda s: s.filter(pc.field("seed") < 2), "seeds: only the first has 2"),
        (
            lambda s: changed(s, "class", pa.repeat("lens", len(s))),
            "first has pupil; only the second has lens",
        ),
        (
            lambda s: changed(s, "group", pa.repeat("all", len(s))),
            "groups: only the first has video0_0000 in video0",
        ),
        (lambda s: changed(s, "group", pa.nulls(len(s))), "video0_0000 has no group"),
        (lambda s: changed(s, "split", pa.repeat("val", len(s))), "no split test, only val"),
        (
            lambda s: changed(s, "dice", pc.if_else(pc.equal(s["group"], "video0"), None, s["dice"])),
            "shows pupil, in video0_0000",
        ),
        (lambda s: pa.concat_tables([s, s]), "video0_0000 more than once"),
        (lambda s: s.drop_columns("dice"), "lacks the column dice"),
        (lambda s: s.slice(0, 0), "second set of scores is empty"),
    ],
)
def test_sets_that_do_not_match_name_the_difference(change, message):
    a, b = pair()
    with pytest.raises(InputError, match=message):
        compare_scores(a, change(b))


def test_names_that_lost_their_zeros_are_explained():
    a, b = (changed(s, "image", pc.utf8_slice_codeunits(s["image"], -4)) for s in pair())
    with pytest.raises(InputError, match="spreadsheet"):
        compare_scores(a, changed(b, "image", b["image"].cast(pa.int64())))


def test_other_labels_are_pointed_out():
    a, b = pair()
    assert not compare_scores(a, b).caveats
    assert "labels differ" in compare_scores(a, changed(b, "fn", pc.add(b["fn"], 1))).caveats[0]


def test_the_terminal_names_each_test():
    console, found = Console(file=io.StringIO(), width=200), compare_scores(*pair())
    print_comparison(found.swapped(), "[red]old", "new", console)
    text = console.file.getvalue()
    assert text.startswith(f"[red]old loses to new: {found.mean_b:.3f} against {found.mean_a:.3f}")
    assert all(name in text for name in ("Paired t", "Wilcoxon", "Effect size", "HD95"))
