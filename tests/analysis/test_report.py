import csv
import json
import re
import subprocess
from dataclasses import replace

import pyarrow.compute as pc
import pytest

from analysis.reading import CHROMIUM, browsing, everything, needs, text_of
from analysis.studies import Study, search_results
from pupiltune_analysis.report import write_report
from pupiltune_analysis.report.figures.curves import label_efficiency
from pupiltune_analysis.report.privacy import anonymous
from pupiltune_analysis.results import TablePlan
from pupiltune_analysis.scores import headline
from pupiltune_analysis.summary import summarise

NAMES = ["<script>", "=1+1", "a_b&c", r"$\frac{%#}^~|$"]
LABEL = "[λ] <img src=x onerror=alert(1)> _é 瞳"


@pytest.fixture(scope="module")
def results():
    """A search with awkward names throughout, and a table over lists of labelled patients."""
    study = Study(classes=["background", *NAMES])
    rows = []
    for groups in (["038"], ["038", "ward7_smith"]):
        shared = {
            "levels": {"data.labeled": groups},
            "trial": {"labeled": 20 * len(groups), "data.labeled": json.dumps(groups)},
        }
        baseline = f"alone with {' '.join(groups)}"
        rows.append(study.row(baseline, 0.6, method="supervised", published=0.59, **shared))
        rows.append(study.row(f"{LABEL} {' '.join(groups)}", 0.7, reference=baseline, **shared))
    rows.append(study.row("=2+2", 0.5, reference=baseline))
    rows.append(study.row("from weights/jones.pt", 0.5, levels={"model.weights": "weights/jones.pt"}))
    search = search_results(study, trials=6)
    tables = [*search.tables, TablePlan(name="../<b>Labels</b>", rows=rows, published_in="Smythe & Co")]
    return replace(search, tables=tables, title="<script>alert(1)</script> on surgery")


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    return write_report(results, tmp_path_factory.mktemp("report")).parent


def test_every_table_and_figure_comes_in_every_format(folder):
    for kind, suffixes in {"tables": (".md", ".csv", ".tex"), "figures": (".png", ".pdf")}.items():
        files = set((folder / kind).iterdir())
        assert files == {file.with_suffix(suffix) for file in files for suffix in suffixes}
    figures = " ".join(file.stem for file in (folder / "figures").iterdir())
    for part in ("history", "importance", "slices", "learning", "labelled-frames", "frames-supervised"):
        assert part in figures


def test_csv_holds_the_unrounded_numbers_and_no_formula(results, folder):
    def rows(path):
        return list(csv.DictReader(path.read_text("utf-8").splitlines()))

    best = results.scores.filter(pc.field("run").isin(results.tables[0].rows[0].runs))
    assert float(rows(folder / "tables/against-the-baseline.csv")[0]["dice"]) == pytest.approx(headline(best))
    cells = {cell for path in folder.glob("tables/*.csv") for row in rows(path) for cell in row.values()}
    assert {"'=1+1", "'=2+2", "<script>", "a_b&c"} <= cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_markdown_keeps_names_as_text(folder):
    header = (folder / "tables/against-the-baseline-classes.md").read_text("utf-8").splitlines()[2]
    assert (
        header == r"| Metric | Setting | &lt;script&gt; | =1+1 | a\_b&amp;c | \$\\frac{%#}^\~\|\$ | Macro |"
    )


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_page_stands_alone_in_a_browser(folder, tmp_path):
    with browsing(folder, tmp_path) as page:
        assert page.inner_text("#answer").startswith("Mean Teacher beats Supervised: 0.")
        assert page.inner_text("h1") == "<script>alert(1)</script> on surgery"
        assert page.locator("script, [onerror]").count() == 0
        page.click("#table-1 summary >> text=Per class")
        assert page.locator("#table-1 details th:visible").all_inner_texts()[2:6] == NAMES
        assert "Published Dice is quoted from Smythe & Co" in page.inner_text("#table-2")


@needs("pdflatex", "pdftotext")
@pytest.mark.parametrize("fonts", ["", r"\usepackage[T1]{fontenc}\usepackage{lmodern}"])
def test_the_latex_compiles_within_the_page(folder, tmp_path, fonts):
    tables = "".join(path.read_text("utf-8") for path in sorted(folder.glob("tables/*.tex")))
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}" + fonts
    (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{tables}\\end{{document}}", "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-1500:]
    assert not re.search("Overfull|Float too large", run.stdout)
    # LaTeX's default font draws an underscore as a rule, which leaves no character to find.
    for name in [*NAMES, "[λ]"] if fonts else NAMES[:2]:
        assert name in text_of(tmp_path / "paper.pdf")


@needs("pdftotext")
def test_figures_keep_names_as_text(folder):
    assert all(name in text_of(folder / "figures/frames-supervised.pdf") for name in NAMES)


@needs("pdftotext")
def test_a_shareable_report_has_the_numbers_and_no_names(results, folder, tmp_path):
    page = write_report(results, tmp_path, shareable=True)
    assert list(tmp_path.iterdir()) == [page.parent] == [tmp_path / "shareable"]
    private, public = everything(folder), everything(page.parent)
    for secret in ("patient0", "038", "smith", "jones", "/home", "scan.png", "surgery", "frames-supervised"):
        assert secret in private
        assert secret not in public
    table = "tables/against-the-baseline.csv"
    assert (page.parent / table).read_bytes() == (folder / table).read_bytes()
    assert "supervised, data.labeled=choice 2 (2 groups)" in public


@pytest.mark.parametrize("shareable", [False, True])
def test_a_label_efficiency_curve_is_named_by_the_level_that_its_rows_share(tmp_path, shareable):
    study, level = Study(), "small, patient1"
    rows = [
        study.row(
            f"{level}, {count} labels",
            0.5,
            captions=[level, f"{count} labels"],
            trial={"labeled": count},
            levels={"data.labeled": count, "model.encoder": "resnet18"},
        )
        for count in (10, 20)
    ]
    summary = summarise(study.results(TablePlan(name="Labels", rows=rows)))
    [chart] = label_efficiency(anonymous(summary) if shareable else summary)
    [name] = chart.figure.axes[0].get_legend().get_texts()
    assert name.get_text() == ("small, (hidden)" if shareable else level)


def test_a_study_in_any_state_has_a_report(tmp_path):
    study = Study(classes=["background", "instrument"], frames=[1])
    rows = [study.row("one", 0.7, seeds=[0], reference="two"), study.row("two", 0.6, seeds=[0])]
    failed = study.trial(
        "mean-teacher", 0.1, status="failed", error="diverged", history=None, val_dice=None, steps=50
    )
    rows.append(rows[0].model_copy(update={"label": "three", "runs": [failed, "not started"]}))
    full = study.results(TablePlan(name="All", rows=rows), samples=lambda run: [])
    states = {
        "cannot be told from chance": full,
        "three: 0 of 2 runs scored, 1 failed": replace(full, finished=False, scores=full.scores.slice(1)),
        "one reaches macro Dice": replace(full, tables=[TablePlan(name="Alone", rows=rows[:1])]),
        "No answer yet": replace(full, finished=False, scores=full.scores[:0], trials=full.trials[:0]),
        "There is no answer": replace(full, tables=[]),
    }
    for expected, state in states.items():
        assert expected in write_report(state, tmp_path).read_text("utf-8")


def test_rebuilding_removes_old_tables_but_not_a_users_files(tmp_path):
    study = Study()
    rows = [study.row("only", 0.7).model_copy(update={"runs": []})]
    write_report(study.results(TablePlan(name="Old", rows=rows)), tmp_path)
    (tmp_path / "tables/old-edited.tex").touch()
    write_report(study.results(TablePlan(name="New", rows=rows), TablePlan(name="new!", rows=rows)), tmp_path)
    assert {file.stem for file in tmp_path.glob("tables/*")} == {"new", "new-2", "old-edited"}
