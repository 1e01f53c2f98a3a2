import io
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from rich.console import Console
from statsmodels.stats.multitest import multipletests

from analysis.studies import Study, ablation_results
from pupiltune_analysis.answer import answer, caveats
from pupiltune_analysis.comparison import compare_scores
from pupiltune_analysis.results import TablePlan
from pupiltune_analysis.summary import summarise
from pupiltune_analysis.terminal import print_results


def duel(study=None, *, dice=0.8, **row):
    study = study or Study()
    rows = [study.row("New", dice, reference="Old", **row), study.row("Old", 0.7, **row)]
    return study.results(TablePlan(name="Duel", rows=rows))


def without_runs(results, runs):
    return replace(results, scores=results.scores.filter(~pc.field("run").isin(runs)), finished=False)


def test_a_tables_tests_are_those_of_compare_with_holms_correction():
    results = ablation_results()
    table = summarise(results).tables[0]
    scores = {row.label: results.scores.filter(pc.field("run").isin(row.runs)) for row in table.plan.rows}
    tested = [row for row in table.rows if row.plan.reference]
    raw = [compare_scores(scores[row.plan.label], scores[row.plan.reference]).p_value for row in tested]
    assert [row.verdict.p_holm for row in tested] == pytest.approx(multipletests(raw, method="holm")[1])
    classes = [c for row in tested for c in row.comparisons if c.metric == "hd95" and c.class_name]
    assert len(classes) == 12
    assert [c.p_holm for c in classes] == pytest.approx(
        multipletests([c.p_value for c in classes], method="holm")[1]
    )


@pytest.mark.parametrize(
    ("dice", "opening"),
    [(0.8, "New beats Old: 0.8"), (0.6, "Old beats New: "), (0.7, "No significant difference")],
)
def test_the_answer_names_the_winner(dice, opening):
    (sentence,) = answer(summarise(duel(dice=dice)))
    assert sentence.startswith(opening)


def test_the_answer_to_many_comparisons_admits_to_being_their_largest():
    text = " ".join(answer(summarise(ablation_results())))
    assert text.startswith("Mean Teacher, 100 labels beats Supervised, 100 labels")
    assert "largest significant gain. Of 3 settings tested against a reference, 2 are" in text


def test_a_tie_for_the_highest_mean_is_not_given_to_one_row():
    study = Study()
    rows = [study.row("Old", 0.7), *(study.row(name, 2, reference="Old") for name in ("New", "Newer"))]
    sentences = answer(summarise(study.results(TablePlan(name="At the ceiling", rows=rows))))
    assert sentences[-1] == "The highest mean is 1.000, by New and 1 other."


def test_a_running_study_is_tested_on_the_seeds_that_both_rows_have():
    results = duel()
    summary = summarise(without_runs(results, results.tables[0].rows[1].runs[2:]))
    assert answer(summary)[0].startswith("So far: New beats Old")
    assert summary.tables[0].remarks == [
        "New is tested on the 2 seeds that Old has too.",
        "Old: 2 of 3 runs scored.",
    ]


def test_unfinished_folds_are_never_compared_with_finished_ones():
    results = duel()
    runs, last_fold = results.tables[0].rows[1].runs, pc.field("group") == "patient0"

    def table(unfinished):
        scores = results.scores.filter(~(pc.field("run").isin(unfinished) & last_fold))
        return summarise(replace(results, scores=scores)).tables[0]

    assert table(runs[:1]).rows[1].grid.seeds == [1, 2]
    assert table(runs).rows[0].verdict is None
    assert "New is not tested" in table(runs).remarks[0]


def test_with_no_test_split_validation_scores_stand_in_under_a_warning():
    summary = summarise(duel(split="val"))
    assert summary.tables[0].split == "val"
    assert "optimistic" in caveats(summary)[0]
    assert answer(summarise(replace(summary.results, finished=False)))[0].startswith("No answer yet")


def test_the_terminal_gives_the_answer_the_caveats_and_the_table():
    console = Console(file=io.StringIO(), width=200)
    print_results(replace(duel(seeds=[0]), notes=["[b]A note"]), console)
    first, second, third, *table = console.file.getvalue().splitlines()
    assert first.startswith("New beats Old, as trained here")
    assert second.startswith("With one seed")
    assert third == "[b]A note"
    assert table[-1].split()[::3] == ["Old", "reference"]


def test_scores_may_come_in_any_order():
    results = duel()
    mixed = replace(results, scores=results.scores.take(pa.array(range(len(results.scores)))[::-1]))
    assert answer(summarise(mixed)) == answer(summarise(results))
