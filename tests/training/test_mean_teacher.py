import copy
import math

import pytest
import torch

from pupiltune_trainables.loop import build_method
from tiny import hardware_for, tiny_job


@pytest.fixture
def build(videos, tmp_path):
    def build(values):
        job = tiny_job(videos, tmp_path, values)
        return build_method(job, hardware_for(job))

    return build


def test_lambda_follows_the_papers_schedule(build):
    weight = build({"train.steps": 40_000}).consistency_weight
    assert weight(0) == weight(2499) == 0
    for step, t in [(2500, 0), (2750, 0.25), (3000, 0.5), (3500, 1), (39_999, 1)]:
        assert weight(step) == pytest.approx(0.1 * math.exp(-5 * (1 - t) ** 2))


def test_a_short_run_keeps_the_schedules_shape(build):
    weight = build({"train.steps": 400}).consistency_weight
    assert [weight(24), weight(30), weight(35)] == pytest.approx([0, 0.1 * math.exp(-1.25), 0.1])


def test_the_teacher_rests_in_the_wait_then_averages_the_student(build):
    method = build({"method.wait": 0.25, "method.alpha": 0.8, "optimizer.lr": 0.3})
    calls = []
    method.teacher.register_forward_hook(lambda *_: calls.append(1))
    for step in range(2):
        method.step(step)
    assert not calls
    expected = [parameter.detach().double() for parameter in method.model.parameters()]
    for step in range(2, 6):
        method.step(step)
        expected = [
            0.8 * old + 0.2 * new.detach()
            for old, new in zip(expected, method.model.parameters(), strict=True)
        ]
    assert len(calls) == 4
    for actual, wanted in zip(method.teacher.parameters(), expected, strict=True):
        torch.testing.assert_close(actual, wanted.float())


@pytest.mark.parametrize("side", ["student", "teacher"])
def test_noise_reaches_one_side_and_no_labelled_frame(build, side):
    method, seen = build({"method.noise.side": side}), {}
    method.teacher.register_forward_pre_hook(lambda _, inputs: seen.update(teacher=inputs[0]))
    method.model.register_forward_pre_hook(
        lambda _, inputs: seen.update(labeled=inputs[0][:2], student=inputs[0][2:])
    )
    method.step(3)
    assert torch.equal(seen["labeled"], method.feed.labeled(3)[0])
    for name in ("student", "teacher"):
        assert torch.equal(seen[name], method.feed.unlabeled(3)) == (name != side)


def test_the_loss_adds_lambda_times_the_consistency_on_batch_statistics(build):
    method = build({"method.lambda": 7, "method.noise.type": "none"})
    method.step(0)
    student, teacher = copy.deepcopy(method.model).train(), copy.deepcopy(method.teacher).train()
    (images, masks), unlabeled = method.feed.labeled(5), method.feed.unlabeled(5)
    logits = student(torch.cat([images, unlabeled]))
    consistency = torch.nn.functional.mse_loss(logits[2:].softmax(1), teacher(unlabeled).softmax(1))
    torch.testing.assert_close(
        method.loss(5), method.task.supervised_loss(logits[:2], masks) + 7 * consistency
    )


def test_sgd_follows_the_polynomial_decay(build):
    method = build({"method.name": "supervised", "optimizer.lr": 0.1, "optimizer.weight_decay": 0.01})
    parameter = next(method.model.parameters())
    velocity = torch.zeros_like(parameter)
    for step in range(4):
        before = parameter.detach().clone()
        method.step(step)
        velocity = 0.9 * velocity + parameter.grad + 0.01 * before
        torch.testing.assert_close(parameter.detach(), before - 0.1 * (1 - step / 8) ** 0.9 * velocity)
