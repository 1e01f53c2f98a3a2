import copy

import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from pupiltune_spaces.config import Config, ModelSettings
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.models.gan import Generator
from pupiltune_trainables.models.network import initial_network
from pupiltune_trainables.tasks.classification import Classification
from tiny import TINY_FOR, TINY_GAN, hardware_for, tiny_job, trained


def test_an_unconfident_frame_teaches_nothing_and_still_counts():
    task = Classification(Config(), "abc")
    teacher, student = torch.tensor([[5.0, 0, 0], [1, 0, 0], [0, 0, 4]]), torch.tensor([[1.0, 2, 3]] * 3)
    loss = task.supervised_loss(student, task.pseudo_labels(teacher, 0.9))
    assert loss.item() == pytest.approx(-log_softmax([1, 2, 3])[[0, 2]].sum() / 3)


@pytest.mark.parametrize("matching", [0, 1, 0.3])
def test_each_of_the_gans_networks_follows_its_own_loss(scans, tmp_path, matching):
    values = TINY_GAN | {
        "method.feature_matching": matching,
        "method.lambda": 0.7,
        "model.options.dropout": 0,
    }
    job = tiny_job(scans, tmp_path, values)
    method = build_method(job, hardware_for(job))
    network, generator, realness = copy.deepcopy([method.network, method.generator, method.realness])
    (images, labels), real = method.feed.labeled(0), method.feed.unlabeled(0)
    false = generator(torch.randn(len(real), 100, generator=method.feed.generator("noise", 0)))

    def features(frames):
        return network.network.encoder((frames - network.mean) / network.deviation)

    def judged(frames, truth):
        return binary_cross_entropy_with_logits(
            realness(features(frames)), torch.full((len(frames), 1), truth)
        )

    telling = cross_entropy(network(images), labels) + 0.7 * (judged(real, 1.0) + judged(false.detach(), 0.0))
    matched = (features(real).mean(0).detach() - features(false).mean(0)).square().mean()
    forging = matching * matched + (1 - matching) * judged(false, 1.0)
    expected = [
        *torch.autograd.grad(telling, [*network.parameters(), *realness.parameters()]),
        *torch.autograd.grad(forging, [*generator.parameters()]),
    ]
    torch.testing.assert_close(method.step(0), telling.detach())
    parts = (method.network, method.realness, method.generator)
    for found, wanted in zip(
        [each.grad for part in parts for each in part.parameters()], expected, strict=True
    ):
        assert (found - wanted).norm() <= 1e-3 * wanted.norm() + 1e-9


@pytest.mark.parametrize("shape", [(128, 128), (40, 56)])
def test_the_generator_draws_frames_of_the_datas_size(shape):
    assert Generator(shape, 2)(torch.randn(2, 100)).shape == (2, 3, *shape)


def test_a_gan_leaves_images_and_features_for_the_report(scans, tmp_path):
    trained(job := tiny_job(scans, tmp_path, TINY_GAN))
    generated = job.folder.generated()
    assert (generated.images.shape[1:], generated.images.dtype) == ((32, 32, 3), np.uint8)
    assert generated.real_features.shape == (len(job.selection().val), 100)
    assert generated.generated_features.shape[1] == 100


def test_inception_gets_the_input_that_it_was_trained_on():
    model = ModelSettings(
        arch="classifier", encoder="inception_v3.tv_in1k", pretrained=False, options={"hidden": 256}
    )
    network = initial_network(model, 2, (128, 128), 0).eval()
    assert network.mean.flatten().tolist() == [127.5] * 3
    assert network.network.head.in_features == 256
    assert network(torch.zeros(1, 3, 128, 128)).shape == (1, 2)


def test_a_new_task_starts_from_an_earlier_runs_classes(scans, tmp_path):
    values = TINY_FOR["classification"] | {"method.name": "supervised"}
    weights = trained(first := tiny_job(scans, tmp_path / "first", values))
    swapped = {"data.classes": first.dataset.classes[::-1], "model.start_from": str(tmp_path / "first")}
    second = tiny_job(scans, tmp_path / "second", values | swapped)
    head = build_method(second, hardware_for(second)).network.network.head
    assert torch.equal(head.weight, weights["network.head.weight"].flip(0))
