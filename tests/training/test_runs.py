"""What holds for every method, and what makes two runs the same."""

import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file

from pupiltune import InputError, TrainingError
from pupiltune.inputs import load_study
from pupiltune_spaces.methods import METHODS
from pupiltune_trainables.job import run_id
from pupiltune_trainables.run import carry_out
from tiny import EVERY_METHOD, hardware_for, same_weights, tiny_job, trained

SEARCHED = {
    "method.lambda": 3,
    "method.alpha": 0.9,
    "method.noise.type": "none",
    "method.noise.sigma": 30,
    "method.noise.kernel": 7,
    "method.noise.fraction": 0.05,
    "optimizer.name": "adamw",
    "optimizer.lr": 0.02,
    "optimizer.momentum": 0.8,
    "optimizer.weight_decay": 0.01,
    "train.batch_size": 6,
    "augment.flips": False,
    "augment.quarter_turns": False,
}
OTHERS = {
    "method.wait": 0.5,
    "method.ramp": 0.5,
    "method.unlabeled_share": 0.75,
    "method.noise.side": "teacher",
    "optimizer.decay_power": 0,
    "augment.albumentations": [{"name": "InvertImg"}],
    "train.seed": 1,
    "train.steps": 5,
    "train.precision": "bf16",
    "data.labeled": 5,
    "data.unlabeled": 3,
    "data.size": 48,
    "data.resize": "nearest",
    "data.fit": "pad",
    "model.arch": "unetplusplus",
}
WHEN = {
    "method.noise.kernel": [{"method.noise.type": "blur"}],
    "method.noise.fraction": [{"method.noise.type": "impulse"}],
    **{f"optimizer.{name}": [{}, {"optimizer.name": "adamw"}] for name in ("lr", "momentum", "weight_decay")},
}


def test_every_searched_key_is_tried_below(videos):
    assert set(load_study("mean-teacher", videos, ()).search.space) == set(SEARCHED)


@pytest.mark.parametrize(("key", "value"), (SEARCHED | OTHERS).items(), ids=list(SEARCHED | OTHERS))
def test_changing_a_setting_changes_the_run(videos, tmp_path, key, value):
    for number, when in enumerate(WHEN.get(key, [{}])):
        base = {"train.steps": 3, "train.validations": 1, "method.lambda": 10} | when
        before = tiny_job(videos, tmp_path / f"before{number}", base)
        after = tiny_job(videos, tmp_path / f"after{number}", base | {key: value})
        assert not same_weights(trained(before), trained(after))
        assert before.folder.record().id != after.folder.record().id


@pytest.mark.parametrize(
    "values",
    [{"method.noise.kernel": 7}, {"train.threads": 2}, {"train.validations": 2}, {"data.unlabeled": 10_000}],
)
def test_a_setting_without_effect_leaves_the_identity(videos, tmp_path, values):
    jobs = [tiny_job(videos, tmp_path, given) for given in ({}, values)]
    assert len({run_id(job.config, job.dataset) for job in jobs}) == 1


# FPN has dropout, whose draws must resume too.
FPN = {
    "model.arch": "fpn",
    "model.options": {
        "encoder_depth": 4,
        "decoder_pyramid_channels": 32,
        "decoder_segmentation_channels": 32,
        "upsampling": 2,
    },
}


@pytest.mark.parametrize("optimizer", ["sgd", "adamw"])
@pytest.mark.parametrize("case", EVERY_METHOD)
def test_a_resumed_run_equals_an_unbroken_one(data_for, tmp_path, case, optimizer):
    task, values = EVERY_METHOD[case]
    values = values | {"optimizer.name": optimizer, "train.checkpoint_seconds": 0}
    values |= FPN if task == "segmentation" else {}
    unbroken, broken = (tiny_job(data_for[task], tmp_path / name, values) for name in ("unbroken", "broken"))
    broken.prepare()
    validations = carry_out(broken, hardware_for(broken))
    assert [next(validations).step, next(validations).step] == [2, 4]
    validations.close()
    assert broken.folder.checkpoint_file.exists()
    assert broken.folder.record().status == "interrupted"
    assert same_weights(trained(unbroken), trained(broken))
    assert broken.folder.record().history == unbroken.folder.record().history
    assert not broken.folder.checkpoint_file.exists()


LESSONS = {
    "segmentation": ({"train.steps": 80, "train.batch_size": 6}, 0.5),
    "detection": ({"train.steps": 100, "optimizer.lr": 3e-3, "train.batch_size": 6}, 0.15),
    "classification": ({"train.steps": 100, "optimizer.lr": 3e-3, "train.batch_size": 8}, 0.9),
}


@pytest.mark.parametrize("case", EVERY_METHOD)
def test_a_method_learns(data_for, tmp_path, case):
    task, values = EVERY_METHOD[case]
    length, least = LESSONS[task]
    values = values | length | {"optimizer.name": "adamw", "train.validations": 1}
    if "gan" in case:  # its two networks take longer to settle
        values |= {
            "train.steps": 200,
            "method.lambda": 0.2,
            "augment": {"flips": False, "quarter_turns": False},
        }
    trained(job := tiny_job(data_for[task], tmp_path, values))
    assert job.folder.record().score > least


def test_validating_more_often_changes_nothing(videos, tmp_path):
    once, often = (tiny_job(videos, tmp_path / str(count), {"train.validations": count}) for count in (1, 8))
    assert same_weights(trained(once), trained(often))


def test_a_diverged_run_fails_with_its_cause(videos, tmp_path):
    job = tiny_job(videos, tmp_path, {"optimizer.lr": 1e30})
    job.prepare()
    list(carry_out(job, hardware_for(job)))
    record = job.folder.record()
    assert (record.status, record.error[:8]) == ("failed", "Diverged")
    assert not job.folder.weights_file.exists()


def test_methods_get_the_same_labelled_frames_and_the_lists_are_saved(videos, tmp_path):
    lists = []
    for method in METHODS["segmentation"]:
        (job := tiny_job(videos, tmp_path / method, {"method.name": method, "data.labeled": 4})).prepare()
        frames = pq.read_table(job.folder.frames_file).to_pylist()
        lists.append([frame["image"] for frame in frames if frame["role"] == "labeled"])
    assert len(lists[0]) == 4
    assert lists[0] == lists[1]


def test_another_run_in_the_same_folder_is_refused(videos, tmp_path):
    weights = trained(first := tiny_job(videos, tmp_path))
    with pytest.raises(InputError, match=r"optimizer.lr was 0.01, and is now 0.5"):
        tiny_job(videos, tmp_path, {"optimizer.lr": 0.5}).prepare()
    assert same_weights(weights, load_file(first.folder.weights_file))


class Payload:
    def __init__(self, witness):
        self.witness = witness

    def __reduce__(self):
        return self.witness.touch, ()


def test_a_checkpoint_that_holds_code_is_refused(videos, tmp_path):
    (job := tiny_job(videos, tmp_path / "run")).prepare()
    torch.save({"parts": Payload(tmp_path / "ran")}, job.folder.checkpoint_file)
    with pytest.raises(TrainingError, match="more than tensors"):
        trained(job)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("place", "filling"),
    [(0.5, None), (0.5, bytes(4096)), (0.999, b"\xff" * 64)],
    ids=["cut", "block", "header"],
)
def test_a_run_with_a_damaged_checkpoint_starts_over(videos, tmp_path, place, filling):
    unbroken, broken = (tiny_job(videos, tmp_path / name, {"train.checkpoint_seconds": 0}) for name in "ab")
    broken.prepare()
    next(carry_out(broken, hardware_for(broken)))
    content = broken.folder.checkpoint_file.read_bytes()
    at = int(place * len(content))
    rest = filling + content[at + len(filling) :] if filling else b""
    broken.folder.checkpoint_file.write_bytes(content[:at] + rest)
    assert same_weights(trained(unbroken), trained(broken))


def test_a_run_that_is_asked_to_stop_loses_no_step_and_its_curves_go_on(videos, tmp_path):
    unbroken, stopped = (tiny_job(videos, tmp_path / name) for name in "ab")
    stopped.prepare()
    answers = iter([False] * 3 + [True])
    list(carry_out(stopped, hardware_for(stopped), lambda: next(answers)))
    assert torch.load(stopped.folder.checkpoint_file, weights_only=True)["progress"]["step"] == 3
    assert same_weights(trained(unbroken), trained(stopped))
    losses = [
        {
            point.step: point.values["loss/total"]
            for point in job.folder.curves()
            if "loss/total" in point.values
        }
        for job in (unbroken, stopped)
    ]
    assert losses[0] == losses[1]
    first = stopped.folder.record().history[0]
    assert (losses[1][1] + losses[1][2]) / 2 == pytest.approx(first.loss)
