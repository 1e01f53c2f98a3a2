import shutil

import pyarrow.parquet as pq
import pytest
import ray
from ray._private.state import actors
from safetensors.torch import load_file

import pupiltune
from pupiltune.plans import budget
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.files import read_yaml
from tiny import TINY, cli, same_weights

pytestmark = pytest.mark.usefixtures("ray_cluster")
SMALL = TINY | {"train.steps": 16, "search.trials": 5, "search.top": 2, "study.seeds": 2}


@pytest.fixture(scope="module")
def actors_started():
    return set()


@pytest.fixture(scope="module")
def out(videos, tmp_path_factory, ray_cluster, actors_started):
    folder, before = tmp_path_factory.mktemp("search"), set(actors())
    pupiltune.search("mean-teacher", data=videos, out=folder, overrides=SMALL)
    actors_started |= set(actors()) - before
    return folder


def trials_of(out, **wanted):
    return pq.read_table(
        out / "trials.parquet", filters=[(key, "=", value) for key, value in wanted.items()] or None
    ).to_pylist()


def test_no_slot_starts_a_second_actor_for_a_later_stage(out, actors_started):
    assert 0 < len(actors_started) <= ray.cluster_resources()["CPU"]


def test_the_papers_setting_is_the_first_trial(out):
    (first,) = trials_of(out, method="mean-teacher", number=0)
    paper = {"method.lambda": 0.1, "method.alpha": 0.995, "method.noise.sigma": 15, "optimizer.lr": 0.01}
    assert first | paper | {"optimizer.name": "sgd", "method.noise.type": "gaussian"} == first


def test_the_baseline_gets_as_many_trials_of_its_own(out):
    baseline = trials_of(out, method="supervised", stage="search")
    assert len(baseline) == len(trials_of(out, method="mean-teacher", stage="search")) == 5
    assert len({trial["optimizer.lr"] for trial in baseline}) == 5
    assert {trial["optimizer.name"] for trial in baseline} == {"sgd", "adamw"}


def test_poor_trials_are_pruned_on_a_rung(out):
    assert {trial["steps"] for trial in trials_of(out, status="pruned")} in ({4}, {8}, {4, 8})


def test_only_each_methods_best_on_validation_sees_the_test_split(out):
    chosen = set()
    for method in ("mean-teacher", "supervised"):
        finalists = {}
        for run in trials_of(out, method=method, stage="confirm"):
            finalists.setdefault(run["optimizer.lr"], []).append(run)
        best = max(finalists.values(), key=lambda runs: sum(run["val_dice"] for run in runs))
        assert [run["seed"] for run in best] == [1, 2]
        assert read_yaml(out / f"best-{method}.yaml")["optimizer"]["lr"] == best[0]["optimizer.lr"]
        chosen |= {run["run"] for run in best}
    assert (
        set(pq.read_table(out / "scores.parquet", filters=[("split", "=", "test")])["run"].to_pylist())
        == chosen
    )


def test_best_yaml_in_a_fresh_process_repeats_the_reused_actors_run(out, tmp_path):
    assert cli("train", out / "best.yaml", "--out", tmp_path).returncode == 0
    assert same_weights(load_file(tmp_path / "weights.safetensors"), load_file(out / "weights.safetensors"))
    winner = StudyFolder(out).run(StudyFolder(out).record().winner)
    assert pq.read_table(tmp_path / "scores.parquet").equals(pq.read_table(winner.scores_file))
    assert pupiltune.compare(tmp_path, out).difference == 0


def test_the_same_command_trains_nothing_again(out, videos):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in out.glob("runs/*/*")}

    before, trials = stamps(), trials_of(out)
    pupiltune.search("mean-teacher", data=videos, out=out, overrides=SMALL)
    assert (stamps(), trials_of(out)) == (before, trials)


def test_more_trials_go_on_in_a_copied_folder(out, videos, tmp_path):
    shutil.copytree(out, tmp_path / "copy")
    pupiltune.search(
        "mean-teacher", data=videos, out=tmp_path / "copy", overrides=SMALL | {"search.trials": 6}
    )
    earlier, now = trials_of(out, stage="search"), trials_of(tmp_path / "copy", stage="search")
    # A new trial may add a column, for a key that none had drawn.
    assert [{key: trial[key] for key in earlier[0]} for trial in now[:10]] == earlier
    assert len({trial["run"] for trial in now}) == 12


def test_a_changed_study_is_refused(out, videos):
    with pytest.raises(pupiltune.InputError, match=r"train\.steps was 16, and is now 17"):
        pupiltune.search("mean-teacher", data=videos, out=out, overrides=SMALL | {"train.steps": 17})


def test_diverged_and_repeated_trials_do_not_stop_the_search(videos, tmp_path):
    space = {
        "space": {"optimizer.lr": [1e30, 0.01]},
        "trials": 4,
        "top": 1,
        "first": [{"optimizer.lr": 0.01}],
    }
    values = TINY | {"search": space, "study.seeds": 1}
    study = tmp_path / "study.yaml"
    study.write_text("method: {name: supervised}\noptimizer: {lr: 1e30}\n")
    pupiltune.search(study, data=videos, out=tmp_path / "out", overrides=values)
    trials = trials_of(tmp_path / "out", stage="search")
    assert {(trial["optimizer.lr"], trial["status"]) for trial in trials} == {
        (1e30, "failed"),
        (0.01, "complete"),
    }
    assert (len(trials), len({trial["run"] for trial in trials})) == (4, 2)
    assert trials[0]["error"].startswith("Diverged")


def test_a_budget_in_hours_ends_the_search(videos, tmp_path):
    values = TINY | {"search.trials": None, "search.hours": 1e-12, "search.top": 1, "study.seeds": 1}
    result = pupiltune.search("supervised", data=videos, out=tmp_path, overrides=values)
    assert result.trials["stage"].to_pylist() == ["search", "confirm"]


def test_an_ablation_of_its_choices_tests_every_video_once_and_says_which_were_tuned_on(out, tmp_path):
    (study := tmp_path / "study.yaml").write_text(
        "ablation: {factors: {method.name: [supervised, mean-teacher]}}"
    )
    values = {"data.folds": 3, "study.seeds": 1, "train.steps": 2}
    result = pupiltune.ablate(study, out=tmp_path / "out", base=out / "best.yaml", overrides=values)
    folder = StudyFolder(tmp_path / "out")
    assert len(result.runs) == 2 * 3
    for config in (folder.run(run).config() for run in result.runs):
        assert config.optimizer.lr == read_yaml(out / f"best-{config.method.name}.yaml")["optimizer"]["lr"]
    for row in folder.record().tables[0].rows:
        tested = []
        for run in row.runs:
            frames = pq.read_table(folder.run(run).frames_file).to_pylist()
            held_out = {frame["group"] for frame in frames if frame["role"] == "test"}
            assert not held_out & {frame["group"] for frame in frames if frame["role"] != "test"}
            tested += held_out
        assert sorted(tested) == [f"video{number:02}" for number in range(1, 11)]
    assert "tuned on 2 of the 10 videos" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_auto_searches_the_method_and_resumes_at_the_length_it_fitted(videos, tmp_path, monkeypatch):
    paces = []

    def six_steps(study, job, pace, slots):
        paces.append(pace)
        return 6

    monkeypatch.setattr(budget, "fitting_steps", six_steps)
    values = TINY | {"train.steps": 1000, "search.trials": 4, "study.seeds": 1}
    for hours in (1, 2):
        found = pupiltune.search(
            "auto", data=videos, out=tmp_path, overrides=values | {"search.hours": hours}
        )
    assert len(paces) == 1
    assert read_yaml(found.best_config)["train"]["steps"] == 6
    folder, trials = StudyFolder(tmp_path), pq.read_table(tmp_path / "trials.parquet").to_pylist()
    methods = {trial["run"]: folder.run(trial["run"]).config().method.name for trial in trials}
    assert set(methods.values()) == {"weak-to-strong", "mean-teacher", "supervised"}
    for row in folder.record().tables[0].rows:
        assert (
            row.label
            == methods[row.runs[0]]
            == read_yaml(tmp_path / f"best-{row.label}.yaml")["method"]["name"]
        )
