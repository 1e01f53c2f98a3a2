"""The example of a method and a model from outside. The tests that loop over `EVERY_METHOD` cover it too."""

import importlib
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import pupiltune
from cross_pseudo.model import DilatedNet
from pupiltune.inputs import load_study
from pupiltune_trainables.job import _code_digest, run_id
from pupiltune_trainables.loop import build_method
from tiny import EXAMPLE, TINY, hardware_for, tiny_job

FOLDER = Path(__file__).parents[2] / "examples" / "cross_pseudo"


def test_each_network_learns_the_others_guesses(videos, tmp_path):
    job = tiny_job(videos, tmp_path, EXAMPLE | {"method.lambda": 3, "method.ramp": 0.5})
    method = build_method(job, hardware_for(job))
    images, labels = method.feed.labeled(2)
    frames, loss = torch.cat([images, method.feed.unlabeled(2)]), method.task.supervised_loss
    a, b = method.student(frames), method.peer(frames)
    assert not torch.equal(a.argmax(1), b.argmax(1))
    crossed = loss(a, b.argmax(1)) + loss(b, a.argmax(1))
    expected = loss(a[:2], labels) + loss(b[:2], labels) + 3 * 0.5 * crossed
    before = [parameter.clone() for parameter in method.peer.parameters()]
    torch.testing.assert_close(method.step(2), expected.detach())
    assert not any(map(torch.equal, before, method.peer.parameters()))


def test_its_study_trains_and_the_model_can_be_used(videos, tmp_path):
    study, values = FOLDER / "study.yaml", {"data.size": 32, "train.steps": 4, "train.threads": 1}
    assert len(list(load_study(study, videos, ()).search_extremes())) > 4
    pupiltune.train(study, data=videos, out=tmp_path / "run", overrides=values)
    pupiltune.predict(tmp_path / "run", videos / "test" / "images", out=tmp_path / "masks")
    assert len(list((tmp_path / "masks").rglob("*.png"))) >= 8
    pupiltune.suggest(tmp_path / "run", out=tmp_path / "next", frames=3)
    assert len(list((tmp_path / "next").rglob("*.png"))) >= 3


def test_an_edited_model_is_another_run(videos, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source, ids = shutil.copy(FOLDER / "cross_pseudo" / "model.py", tmp_path / "edited_model.py"), set()
    importlib.invalidate_caches()
    for _ in range(2):
        job = tiny_job(videos, tmp_path, EXAMPLE | {"model.arch": "edited_model:DilatedNet"})
        ids.add(run_id(job.config, job.dataset))
        source.write_text(source.read_text().replace("ReLU", "GELU"))
        _code_digest.cache_clear()  # as in a new process
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("arch", "message"),
    [
        ("nowhere:Net", "cannot be imported"),
        ("pathlib:Path", "subclass of torch.nn.Module"),
        ("torch.nn:Identity", "no submodule `encoder`"),
    ],
)
def test_a_wrong_model_is_refused(videos, tmp_path, arch, message):
    with pytest.raises(pupiltune.InputError, match=message):
        pupiltune.train("supervised", data=videos, out=tmp_path, overrides=TINY | {"model.arch": arch})


def test_the_networks_differ_when_they_start_from_an_earlier_run(videos, tmp_path):
    pupiltune.train("supervised", data=videos, out=tmp_path / "first", overrides=TINY | EXAMPLE)
    job = tiny_job(videos, tmp_path / "second", EXAMPLE | {"model.start_from": str(tmp_path / "first")})
    method = build_method(job, hardware_for(job))
    first, second = method.student.network, method.peer.network
    torch.testing.assert_close(first.encoder.state_dict(), second.encoder.state_dict())
    assert not torch.equal(first.head.weight, second.head.weight)


class TwoNames(DilatedNet):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.body = self.encoder


def test_a_layer_with_two_names_changes_nothing(videos, tmp_path):
    weights = []
    for arch in (EXAMPLE["model.arch"], f"{__name__}:TwoNames"):
        values = TINY | EXAMPLE | {"model.arch": arch, "scoring.network": "teacher"}
        run = pupiltune.train("supervised", data=videos, out=tmp_path / str(len(weights)), overrides=values)
        weights.append(load_file(run.weights))
    torch.testing.assert_close({name: weights[1][name] for name in weights[0]}, weights[0])
