import csv
import shutil
import subprocess
import sys

import pytest

import pupiltune
from pupiltune.study_folder import StudyFolder
from pupiltune_trainables.data.synthetic import CLASSES, write_videos
from pupiltune_trainables.job import run_id
from tiny import SHAPE, TINY, tiny_job

STUDY = """
study: {seeds: 2}
ablation:
  reference: {method.name: supervised}
  factors:
    method.name: [supervised, mean-teacher]
    method.lambda: [0.1, 1]
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("study") / "study.yaml"
    path.write_text(STUDY)
    return path


@pytest.fixture(scope="module")
def out(study, videos, tmp_path_factory, ray_cluster):
    folder = tmp_path_factory.mktemp("ablation")
    pupiltune.ablate(study, data=videos, out=folder, overrides=TINY)
    return folder


def stamps(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("runs/*/weights.safetensors")}


def test_a_run_that_tables_share_is_trained_once(out):
    methods, lambdas = StudyFolder(out).record().tables
    assert [row.runs for row in methods.rows] == [lambdas.rows[2].runs, lambdas.rows[0].runs]
    assert len(stamps(out)) == 3 * 2


def test_runs_are_named_after_their_rows(out):
    titles = {entry.title for entry in StudyFolder(out).record().entries}
    assert {"supervised, seed 0", "mean-teacher, lambda=1, seed 1"} < titles


def test_a_new_seed_and_level_train_only_what_is_new(out, study, videos):
    before = stamps(out)
    more = {"study.seeds": 3, "ablation.factors.method.lambda": [0.1, 1, 10]}
    pupiltune.ablate(study, data=videos, out=out, overrides=TINY | more)
    assert len(stamps(out)) == 4 * 3
    assert before.items() <= stamps(out).items()


def test_the_report_is_rebuilt_without_ray_or_torch(out):
    (out / "report.html").unlink()
    code = f"import pupiltune, sys; pupiltune.report({str(out)!r}); sys.exit(bool({{'ray', 'torch'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert "lambda=1" in (out / "report.html").read_text(encoding="utf-8")


def test_a_dry_run_lists_times_and_warns_but_writes_nothing(study, videos, tmp_path, capsys):
    result = pupiltune.ablate(study, data=videos, out=tmp_path / "out", overrides=TINY, dry_run=True)
    printed = capsys.readouterr().out
    assert len(result.runs) == 6
    assert result.estimated_seconds > 0
    assert "too few test videos" in printed
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_papers_study_fills_every_table(tmp_path, ray_cluster):
    data, external = tmp_path / "data", tmp_path / "external"
    write_videos(data, videos={"train": 10, "val": 1, "test": 2}, frames=2, shape=SHAPE)
    write_videos(external, videos={"test": 2}, frames=2, shape=SHAPE, seed=1)
    instruments = {
        "path": str(external),
        "mapping": {"iris": "background", "pupil": "background", "lens": "background"},
    }
    values = TINY | {
        "model.options": {},
        "train.steps": 2,
        "train.validations": 1,
        "study.seeds": 1,
        "ablation.scale": 0.02,
        "ablation.tables.unlabeled.factors.data.unlabeled": [200, 400, 600, 800],
        "ablation.external": {"cadis": instruments, "catinstseg": instruments},
    }
    result = pupiltune.ablate("cataract-paper", data=data, out=tmp_path / "out", overrides=values)
    assert set(result.trials["status"].to_pylist()) == {"complete"}
    tables = StudyFolder(tmp_path / "out").record().tables
    assert [len(table.rows) for table in tables] == [8, 5, 5, 5, 10, 5, 2, 2]
    scored = {(row["run"], row["split"]) for row in result.scores.select(["run", "split"]).to_pylist()}
    assert all((run, table.split) in scored for table in tables for row in table.rows for run in row.runs)
    assert {row["class"] for row in result.scores.to_pylist() if row["split"] == "cadis"} == {"instrument"}
    assert len(list(csv.reader((tmp_path / "out/tables/noise.csv").open(encoding="utf-8-sig")))) > 10


def test_a_search_that_the_baseline_won_is_still_a_base_for_both_methods(study, videos, tmp_path):
    for name, method, lr in [
        ("best", "supervised", 0.3),
        ("best-supervised", "supervised", 0.3),
        ("best-mean-teacher", "mean-teacher", 0.2),
    ]:
        tiny_job(videos, tmp_path, {"method.name": method, "optimizer.lr": lr}).config.write(
            tmp_path / f"{name}.yaml"
        )
    planned = pupiltune.ablate(
        study, out=tmp_path / "out", base=tmp_path / "best.yaml", overrides=["method.wait=0.5"], dry_run=True
    )
    rows = [{"method.name": "supervised", "optimizer.lr": 0.3}]
    rows += [{"method.lambda": weight, "optimizer.lr": 0.2, "method.wait": 0.5} for weight in (0.1, 1)]
    jobs = [tiny_job(videos, tmp_path, row | {"train.seed": seed}) for row in rows for seed in (0, 1)]
    assert set(planned.runs) == {run_id(job.config, job.dataset) for job in jobs}


def test_an_external_set_that_was_trained_on_is_refused(study, videos, tmp_path):
    shutil.copytree(videos / "train", tmp_path / "external")
    external = {"ablation.external.e": {"path": str(tmp_path / "external"), "classes": CLASSES}}
    with pytest.raises(pupiltune.InputError, match="is not external: 12 of its frames"):
        pupiltune.ablate(study, data=videos, out=tmp_path / "out", overrides=TINY | external)
