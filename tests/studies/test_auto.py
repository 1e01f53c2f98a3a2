import pyarrow.parquet as pq
import pytest

import pupiltune
from pupiltune.inputs import load_study
from pupiltune.plans import budget
from pupiltune.study_folder import StudyFolder
from pupiltune_spaces.files import read_yaml
from pupiltune_trainables.pace import Pace
from tiny import TINY, tiny_job

UNLIMITED = {key: value for key, value in TINY.items() if key != "train.steps"}
PACE = Pace(step=0.5, quick_frame=0.1, frame=0.4)


def steps_for(videos, tmp_path, hours, slots):
    study = load_study("auto", videos, UNLIMITED | {"search.hours": hours})
    job = tiny_job(videos, tmp_path, {"train.steps": study.train.steps}, "auto")
    return budget.fitting_steps(study, job, PACE, slots)


# Eight trials and four reruns take this many rounds of the slots.
@pytest.mark.parametrize(("hours", "slots", "rounds"), [(1, 1, 12), (3, 3, 5), (2, 64, 2)])
def test_the_fitted_runs_fill_most_of_the_hours(videos, tmp_path, hours, slots, rounds):
    run_seconds = 0.5 * steps_for(videos, tmp_path, hours, slots) + 8 * (19 * 0.1 + 0.4)
    assert 0.8 < rounds * run_seconds / 3600 / hours <= 0.85


def test_hours_to_spare_leave_the_steps_as_they_are(videos, tmp_path):
    assert steps_for(videos, tmp_path, 100, 1) == 20_000


def test_too_few_hours_are_refused_with_as_many_as_will_do(videos, tmp_path):
    with pytest.raises(pupiltune.InputError, match=r"need 0\.27\."):
        steps_for(videos, tmp_path, 0.26, 1)
    assert steps_for(videos, tmp_path, 0.27, 1) == 100


@pytest.mark.usefixtures("ray_cluster")
def test_auto_searches_the_method_and_resumes_at_the_length_it_fitted(videos, tmp_path, monkeypatch):
    paces = []

    def six_steps(study, job, pace, slots):
        paces.append(pace)
        return 6

    monkeypatch.setattr(budget, "fitting_steps", six_steps)
    values = UNLIMITED | {"search.trials": 4, "study.seeds": 1}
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
