import pytest

import pupiltune
from pupiltune.inputs import load_study
from pupiltune.plans import budget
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
