"""Comparisons, the terminal and the report for detection and classification, and tags for every task."""

import csv
import io
import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from rich.console import Console

import pupiltune
from analysis.reading import CHROMIUM, browsing, everything, needs
from analysis.simulated import scores_of
from analysis.simulated_tasks import classification_scores
from analysis.task_studies import classification_results, detection_results
from pupiltune.commands.compare import show
from pupiltune_analysis.report import write_report
from pupiltune_analysis.report.figures.overlays import charts, pictures
from pupiltune_analysis.results import Sample
from pupiltune_analysis.scores import headline, write_scores
from pupiltune_analysis.summary import summarise
from pupiltune_analysis.table_sheets import further_sheets
from pupiltune_analysis.tags import Tag
from pupiltune_analysis.terminal import print_scores
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.tasks import HEADLINES

SITE = "tag_Smith's site"
FIGURES = {
    "detection": {"frames-new"},
    "classification": {"frames-new", "methods-roc", "methods-confusion", "generated-new"},
}


@pytest.fixture(scope="module", params=[detection_results, classification_results])
def summary(request):
    return summarise(request.param())


@pytest.fixture(scope="module")
def folder(summary, tmp_path_factory):
    return write_report(summary, tmp_path_factory.mktemp("report")).parent


def sides(results):
    return [results.scores.filter(pc.field("run").isin(row.runs)) for row in results.tables[0].rows]


def records(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def printed(scores):
    console = Console(file=io.StringIO(), width=200)
    print_scores(scores, console=console)
    return [" ".join(line.split()) for line in console.file.getvalue().splitlines()]


def test_compare_reads_files_and_names_the_tasks_metrics(summary, tmp_path, capsys):
    (a, b), score = sides(summary.results), HEADLINES[summary.results.task]
    write_scores(a, tmp_path / "a.csv")
    found = pupiltune.compare(tmp_path / "a.csv", b.take(np.random.default_rng(0).permutation(len(b))))
    assert found.difference == pytest.approx(headline(a) - headline(b))
    assert found.p_value == pytest.approx(summary.tables[0].rows[0].verdict.p_value)
    at_site = [scores.filter(pc.field(SITE) == "Moorfields") for scores in (a, b)]
    assert found.by_tag[Tag("Smith's site", "Moorfields")].ci_low == pupiltune.compare(*at_site).ci_low
    show(found, "A", "B", as_json=True)
    data = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert (data["metric"], data["delong_p"] is None) == (score.key, score.key != "auc")
    assert data["by_tag"][0]["value"] == "Moorfields"
    show(found, "A", "B", as_json=False)
    text = capsys.readouterr().out
    assert f" in {score.title}, a difference" in " ".join(text.split())
    assert "Dice" not in text


def test_scores_of_other_tasks_labels_or_positive_classes_are_not_compared():
    truth, values = np.arange(8) % 2, np.linspace(0, 1, 8)
    scores = classification_scores(values, truth)
    others = {
        "of classification and the second of segmentation": scores_of(np.ones((1, 8)), [8]),
        "the label shows open, in scan00000": classification_scores(values, 1 - truth),
        "closed as the positive class": classification_scores(1 - values, 1 - truth, ["closed", "open"]),
    }
    for message, other in others.items():
        with pytest.raises(InputError, match=message):
            pupiltune.compare(scores, other)


def test_the_terminal_breaks_scores_down_by_each_tag_that_has_few_values():
    dice = np.linspace(0, 1, 30)
    scores = scores_of(dice[None], [30]).append_column("tag_tools", pa.array([10, 2, None] * 10))
    scores = scores.append_column("tag_case", scores["image"]).append_column("tag_all", scores["split"])
    *_, two, ten, untagged, remark = printed(scores)
    assert two.startswith(f"tools: 2 10 {dice[1::3].mean():.3f}")
    assert ten.startswith(f"tools: 10 10 {dice[::3].mean():.3f}")
    assert untagged.startswith("tools: (none) 10")
    assert remark.startswith("The tag case is left out: it has 30 values")


def test_the_terminal_says_what_was_predicted_and_that_no_threshold_was_chosen():
    lines = printed(classification_scores(np.array([0.1, 0.6, 0.7, 0.8]), np.array([0, 0, 1, 1])))
    assert lines[-2:] == ["open 1 1", "closed 0 2"]
    assert "Where no threshold was chosen on validation, the likelier class is predicted." in lines


def test_rows_that_tag_their_images_differently_are_still_tested_as_wholes():
    results = classification_results()
    sites = results.scores[SITE].to_pylist()
    shifted = pa.array(sites[: len(sites) // 2] + ["St Jude <b>", "Moorfields"] * (len(sites) // 4))
    scores = results.scores.drop_columns(SITE).append_column(SITE, shifted)
    row = summarise(replace(results, scores=scores)).tables[0].rows[0]
    assert (row.verdict.a_leads, row.tag_verdicts) == (True, {})


def test_the_tables_hold_the_tasks_scores_by_tag_and_the_latency(summary, folder):
    (new, _), key = sides(summary.results), summary.headline.key
    first = records(folder / "tables/methods.csv")[0]
    assert (float(first[key]), first[f"published_{key}"]) == (pytest.approx(headline(new)), "0.729")
    tagged = records(folder / "tables/methods-tags.csv")[0]
    assert float(tagged[key]) == pytest.approx(headline(new.filter(pc.field(SITE) == tagged["value"])))
    latency = (folder / "tables/methods-latency.md").read_text("utf-8")
    assert (
        "| New | Simulated CPU | 30.0 | 35.0 | no |\n| Old | Simulated CPU | 20.0 | 25.0 | yes |" in latency
    )
    assert FIGURES[summary.results.task] <= {file.stem for file in folder.glob("figures/*.png")}


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_shows_the_task_in_a_browser(summary, folder, tmp_path):
    with browsing(folder, tmp_path) as page:
        assert f" in {summary.headline.title}, a difference of +0." in page.inner_text("#answer")
        assert page.locator("th:visible", has_text=f"Published {summary.headline.title}").count() == 1
        page.click("summary >> text=By tag")
        assert "Smith's site: St Jude <b>" in page.inner_text("#table-1")


@needs("pdftotext")
def test_a_shareable_report_shows_no_tag_and_no_generated_image(summary, folder, tmp_path):
    shared = write_report(summary, tmp_path, shareable=True).parent
    private, public = everything(folder), everything(shared)
    for secret in ("Smith", "Jude", "Moorfields", "frames-new"):
        assert secret in private
        assert secret not in public
    assert "generated" not in public.lower()
    assert "dice" not in private.lower()
    before, after = (records(root / "tables/methods-tags.csv") for root in (folder, shared))
    assert sorted(row["seeds"] + row[summary.headline.key] for row in before) == sorted(
        row["seeds"] + row[summary.headline.key] for row in after
    )
    assert ("lesions: multiple" in public) == (summary.results.task == "detection")


def test_boxes_are_named_as_they_were_scored_and_unknowns_only_if_there_are_any():
    results = detection_results()
    for classes in (["unknown", "a", "b", "c"], ["a", "b", "c", "d"]):
        named = results.scores.drop_columns("classes").append_column(
            "classes", [[classes] * len(results.scores)]
        )
        summary = summarise(replace(results, scores=named))
        (legend,) = filter(None, (axes.get_legend() for axes in next(charts(summary)).figure.axes))
        assert [text.get_text() for text in legend.texts] == classes
        notes = " ".join(further_sheets(summary.tables[0])[0].notes)
        assert "means over the known classes" in notes
        assert ("mislabelled" in notes) == ("unknown" in classes)


def test_confident_boxes_are_drawn_where_they_lie():
    boxes = np.full((100, 6), np.nan, np.float32)
    boxes[:2] = [[10, 20, 50, 60, 0, 0.9], [70, 70, 95, 95, 0, 0.1]]
    sample = Sample("best", "eye", 1, np.zeros((105, 210, 3), np.uint8), boxes[:0], boxes)
    empty, drawn = pictures(sample, ["a"], "detection")
    rows, columns = np.nonzero(drawn.any(axis=2))
    assert not empty.any()
    assert (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) == (20, 40, 100, 120)
