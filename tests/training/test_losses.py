import numpy as np
import pytest
import torch
from scipy.special import softmax

from pupiltune_spaces.config import Config
from pupiltune_trainables.tasks.segmentation import Segmentation

TASK = Segmentation(Config(), classes="abcd")


def paper_loss(logits, masks):
    probabilities, kept = softmax(logits, axis=1), masks != 255
    cross_entropy = np.mean(
        [-np.log(probabilities[n, masks[n, y, x], y, x]) for n, y, x in np.argwhere(kept)]
    )
    dice = []
    for index in range(4):
        score, target = probabilities[:, index][kept], masks[kept] == index
        dice.append(1 - (2 * (score * target).sum() + 1e-5) / ((score**2).sum() + target.sum() + 1e-5))
    return (cross_entropy + np.mean(dice)) / 2


@pytest.mark.parametrize("values", [[0, 1, 2, 3], [0, 2], [0, 1, 3, 255]], ids=["all", "absent", "ignored"])
def test_supervised_loss_is_the_papers(values):
    random = np.random.default_rng(0)
    logits, masks = random.normal(0, 2, (3, 4, 6, 5)), random.choice(values, (3, 6, 5))
    loss = TASK.supervised_loss(torch.tensor(logits), torch.tensor(masks))
    assert loss.item() == pytest.approx(paper_loss(logits, masks), abs=1e-6)


def test_a_batch_that_is_all_ignored_teaches_nothing():
    logits = torch.randn(2, 4, 3, 3, requires_grad=True)
    loss = TASK.supervised_loss(logits, torch.full((2, 3, 3), 255))
    loss.backward()
    assert loss.item() == 0
    assert not logits.grad.any()


def test_consistency_loss_is_the_mean_squared_difference_of_softmax():
    student, teacher = np.random.default_rng(1).normal(0, 2, (2, 3, 4, 6, 5))
    expected = ((softmax(student, axis=1) - softmax(teacher, axis=1)) ** 2).mean()
    assert TASK.consistency_loss(torch.tensor(student), torch.tensor(teacher)).item() == pytest.approx(
        expected
    )
