import optuna
import pytest
from optuna.trial import TrialState

from pupiltune.inputs import load_study
from pupiltune.plans.sampler import Sampler
from pupiltune.plans.search import first_rung
from pupiltune.plans.tpe import BoundedTPE
from pupiltune_trainables.run_folder import RunRecord, Validation


def sampler_for(folder, values=None):
    study = load_study("mean-teacher", folder, values or {})
    return Sampler(study.base, study.search.space, study.search, first_rung(study))


def record(status, dice):
    history = [Validation(step=100, loss=1, score=dice)]
    return RunRecord(id="", identity={}, classes=[], frames={}, steps=100, status=status, history=history)


def test_severity_and_learning_rate_follow_their_conditions(tmp_path):
    sampler, seen = sampler_for(tmp_path), set()
    for _ in range(25):
        number, values = sampler.ask({})
        sampler.tell(number, record("complete", values["optimizer.momentum"]))
        seen.add(noise := values["method.noise.type"])
        severity = {"gaussian": {"sigma"}, "blur": {"kernel"}, "impulse": {"fraction"}, "none": set()}[noise]
        assert {key.rpartition(".")[2] for key in values if ".noise." in key} == {"type", *severity}
        low, high = {"sgd": (3e-3, 0.2), "adamw": (1e-4, 5e-3)}[values["optimizer.name"]]
        assert low <= values["optimizer.lr"] <= high
    assert len(seen) == 4


def test_whole_numbers_bound_a_real_setting_without_rounding_it(tmp_path):
    ranges = {
        "search.space.method.lambda": {"low": 0, "high": 1},
        "search.space.train.steps": {"low": 10, "high": 99},
    }
    values = sampler_for(tmp_path, ranges | {"search.space.data.size": [[32, 64]]}).ask({})[1]
    assert 0 < values["method.lambda"] < 1
    assert isinstance(values["train.steps"], int)
    assert values["data.size"] == [32, 64]


def test_optuna_hears_pruned_and_failed_trials_as_such(tmp_path):
    sampler = sampler_for(tmp_path)
    for status in ("complete", "pruned", "failed"):
        sampler.tell(sampler.ask({})[0], record(status, 0.5))
    assert [trial.state for trial in sampler.study.trials] == [
        TrialState.COMPLETE,
        TrialState.PRUNED,
        TrialState.FAIL,
    ]


def test_a_poor_trial_stops_at_the_first_rung_and_not_before(tmp_path):
    sampler = sampler_for(tmp_path)
    good, poor = sampler.ask({})[0], sampler.ask({})[0]
    assert not any(sampler.should_stop(good, step, 100, 0.9) for step in (10, 20, 25, 50))
    assert [sampler.should_stop(poor, step, 100, 0.1) for step in (10, 20, 25)] == [False, False, True]


@pytest.mark.parametrize(
    ("values", "rung"),
    [
        ({}, 0.25),
        ({"search.first_rung": 0.01}, 2 * (1 / 16 + 1 / 40)),
        ({"search.space.method.wait": [0.1, 0.2], "search.space.method.ramp": {"low": 0, "high": 0.1}}, 0.6),
    ],
)
def test_the_first_rung_comes_well_after_the_ramp(tmp_path, values, rung):
    assert first_rung(load_study("mean-teacher", tmp_path, values)) == pytest.approx(rung)


def test_every_draw_is_a_valid_config(tmp_path):
    space = {"method.noise.kernel": {"low": 3, "high": 9}, "train.steps": {"low": 1e3, "high": 1e4}}
    sampler = sampler_for(tmp_path, {"search.space": space, "search.first": []})
    draws = [sampler.ask({})[1] for _ in range(20)]
    assert {values["method.noise.kernel"] for values in draws} == {3, 5, 7, 9}
    assert all(isinstance(values["train.steps"], int) for values in draws)


def test_a_base_value_outside_its_range_moves_to_the_nearer_end(tmp_path):
    sampler = sampler_for(tmp_path, {"optimizer.name": "adamw"})
    assert sampler.ask(sampler.base_values())[1]["optimizer.lr"] == 5e-3


def test_tpe_is_optunas_own_at_first_and_later_remembers_its_best_trials():
    def proposals(trials, bounded):
        study, found = optuna.create_study(direction="maximize"), []
        scale = {"x": optuna.distributions.FloatDistribution(0, 1)}
        for x in trials:
            study.add_trial(
                optuna.trial.create_trial(params={"x": x}, distributions=scale, value=-abs(x - 0.9))
            )
        for seed in range(5):
            options = {"seed": seed, "constant_liar": False}
            study.sampler = BoundedTPE(study, **options) if bounded else optuna.samplers.TPESampler(**options)
            found.append(study.ask(scale).params["x"])
        return found

    few = [number / 80 for number in range(80)]
    assert proposals(few, bounded=True) == proposals(few, bounded=False)
    good_long_ago = [0.895 + number / 1000 for number in range(12)] + [number / 600 for number in range(300)]
    assert proposals(good_long_ago, bounded=True) == pytest.approx([0.9] * 5, abs=0.15)
