import copy
import itertools

import numpy as np
import pytest
import torch
from scipy import ndimage

from pupiltune_spaces.methods import METHODS
from pupiltune_trainables.data.dataset import IGNORE
from pupiltune_trainables.job import HeldOut
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.methods.mixing import draw_boxes
from pupiltune_trainables.scoring import Scorer
from pupiltune_trainables.tasks import task_of
from pupiltune_trainables.tasks.categorical import flip_averaged
from pupiltune_trainables.tasks.regions import with_largest_region
from tiny import hardware_for, same_weights, tiny_job, trained

PLAIN = {"name": "weak-to-strong", "wait": 0, "color": 0, "blur": 0, "cutmix": 0, "paste": 0, "threshold": 0}
UNMOVED = {"flips": False, "quarter_turns": False}


@pytest.fixture
def build(videos, tmp_path):
    def build(method=None, values=None):
        job = tiny_job(videos, tmp_path, {"method": PLAIN | (method or {})} | (values or {}))
        return build_method(job, hardware_for(job))

    return build


def watched(method, step):
    """The student's input, and the masks of the two losses."""
    images, masks = [], []
    method.network.register_forward_pre_hook(lambda _, inputs: images.append(inputs[0]))
    loss = method.task.supervised_loss
    object.__setattr__(method.task, "supervised_loss", lambda *pair: masks.append(pair[1]) or loss(*pair))
    method.loss(step)
    return images[0], *masks


def test_the_student_learns_the_teachers_confident_labels(build):
    method = build({"lambda": 3, "threshold": 0.3}, {"augment": UNMOVED})
    for step in range(3):
        method.step(step)
    student, teacher = copy.deepcopy(method.network), copy.deepcopy(method.teacher).eval()
    (images, masks), unlabeled = method.feed.labeled(5), method.feed.unlabeled(5)
    confidence, guesses = teacher(unlabeled).softmax(1).max(1)
    assert 0.05 < (confidence >= 0.3).float().mean() < 0.95
    logits, loss = student(torch.cat([images, unlabeled])), method.task.supervised_loss
    expected = loss(logits[:2], masks) + 3 * loss(logits[2:], guesses.where(confidence >= 0.3, IGNORE))
    torch.testing.assert_close(method.loss(5), expected)


def test_pseudo_labels_follow_their_pixels_through_crops_turns_and_boxes(build):
    class ByBrightness(torch.nn.Module):
        def forward(self, images):
            return torch.cat([100 - images[:, :1], images[:, :1] - 100], 1)

    augment = {"rotation": 180, "scale": 1.3, "crop": 0.5}
    method = build({"cutmix": 1, "paste": 1}, {"augment": augment, "data.size": 64})
    method.teacher = ByBrightness()
    images, _, guesses = watched(method, 1)
    clear = (guesses != IGNORE) & ((images[:, 0] - 100).abs() > 0.01)
    assert guesses[clear].unique().tolist() == [0, 1]
    assert torch.equal(guesses[clear] == 1, images[:, 0][clear] > 100)


def test_pasting_goes_both_ways_and_takes_the_labels_along(build):
    method = build({"paste": 1})
    (labeled, masks), unlabeled = method.feed.labeled(2), method.feed.unlabeled(2)
    images, known, guesses = watched(method, 2)
    is_known = known != IGNORE
    assert torch.equal(is_known, guesses == IGNORE)
    assert all(0.1 < share < 0.9 for share in is_known.float().mean((1, 2)))
    assert torch.equal(known[is_known], masks.repeat(2, 1, 1)[is_known])
    assert torch.equal(
        images, labeled.repeat(2, 1, 1, 1).where(is_known[:, None], unlabeled.repeat(2, 1, 1, 1))
    )


@pytest.mark.parametrize("ingredient", ["color", "blur", "cutmix"])
def test_a_strong_change_reaches_only_the_students_unlabelled_frames(build, ingredient):
    method, shown = build({ingredient: 1}, {"augment": UNMOVED}), []
    method.teacher.register_forward_pre_hook(lambda _, inputs: shown.append(inputs[0]))
    images, *_ = watched(method, 1)
    assert torch.equal(images[:2], method.feed.labeled(1)[0])
    assert torch.equal(shown[0], method.feed.unlabeled(1))
    assert not any(map(torch.equal, images[2:], shown[0]))


def test_boxes_come_by_their_chance_and_cover_their_area():
    boxes = draw_boxes(400, 0.3, (0.1, 0.2), torch.zeros(1, 60, 90), np.random.default_rng(0))
    areas = boxes.float().mean((1, 2))
    assert (areas > 0).float().mean() == pytest.approx(0.3, abs=0.05)
    assert [areas[areas > 0].min(), areas.max()] == pytest.approx([0.1, 0.2], abs=0.015)


def test_feature_dropout_takes_whole_channels_of_unlabelled_frames(build):
    method, seen = build({"feature_dropout": 0.25}), []
    unet = method.network.network
    unet.encoder.register_forward_hook(lambda _, __, levels: seen.append(levels[-1]))
    unet.decoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][-1]))
    method.loss(0)
    method.network(method.feed.unlabeled(0))
    before, after, later_before, later_after = seen
    kept = after[2:].flatten(2).any(2)
    assert kept.float().mean() == pytest.approx(0.75, abs=0.08)
    torch.testing.assert_close(after, torch.cat([before[:2], before[2:] * kept[..., None, None] / 0.75]))
    assert torch.equal(later_before, later_after)


@pytest.mark.parametrize(("method", "alpha"), [({"name": "supervised"}, 0.99), (PLAIN | {"alpha": 0.2}, 0.2)])
def test_the_teacher_is_the_mean_of_weights_and_statistics(build, method, alpha):
    method, expected = build(values={"method": method, "scoring.network": "teacher"}), {}
    for step in range(5):
        method.step(step)
        kept = min(alpha, step / (step + 10))
        for name, tensor in method.network.state_dict().items():
            if tensor.is_floating_point():
                expected[name] = kept * expected.get(name, 0) + (1 - kept) * tensor
    torch.testing.assert_close({name: method.model.state_dict()[name] for name in expected}, expected)


@pytest.mark.parametrize("name", METHODS["segmentation"])
def test_the_network_that_is_scored_is_the_one_saved(videos, tmp_path, name):
    job = tiny_job(videos, tmp_path, {"method.name": name, "scoring.network": "teacher", "train.steps": 4})
    method = build_method(job, hardware_for(job))
    for step in range(4):
        method.step(step)
    weights = trained(job)
    assert same_weights(weights, method.average.state_dict())
    assert not same_weights(weights, method.network.state_dict())


def test_the_encoder_has_a_learning_rate_of_its_own(build):
    moves = []
    for scale in (1, 0.25):
        method = build(values={"optimizer.encoder_lr_scale": scale, "optimizer.lr": 1})
        ends = [
            next(part.parameters()) for part in (method.model.network.encoder, method.model.network.decoder)
        ]
        before = [end.detach().clone() for end in ends]
        method.step(0)
        moves.append([float((end.detach() - old).norm()) for end, old in zip(ends, before, strict=True)])
    assert moves[1] == pytest.approx([0.25 * moves[0][0], moves[0][1]], rel=1e-3)


def test_flip_averaging_is_the_mean_of_four_mirrored_convolutions():
    torch.manual_seed(0)
    network, images = torch.nn.Conv2d(3, 2, 3, padding=1), torch.rand(2, 3, 5, 7)
    kernel = network.weight + network.weight.flip(2)
    expected = torch.nn.functional.conv2d(images, (kernel + kernel.flip(3)) / 4, network.bias, padding=1)
    torch.testing.assert_close(flip_averaged(network, images), expected)


@pytest.mark.parametrize("key", ["scoring.flips", "scoring.largest_region"])
def test_a_scoring_key_reaches_the_scores(videos, tmp_path, key):
    torch.manual_seed(0)
    network, tables = torch.nn.Conv2d(3, 5, 3, padding=1), []
    # Edges are foreground, which gives regions apart from each other.
    network.weight.data -= network.weight.data.mean((2, 3), keepdim=True)
    network.bias.data[0] = 30
    for value in (False, True):
        job = tiny_job(videos, tmp_path, {key: value})
        scorer = Scorer(network, task_of(job.config, job.dataset.classes), hardware_for(job))
        tables.append(scorer.scores("val", HeldOut(job.dataset, job.selection().val)))
    assert tables[0]["fp"] != tables[1]["fp"]


@pytest.mark.parametrize("cell", [1, 3])
def test_the_largest_region_is_scipys(cell):
    random = np.random.default_rng(0)
    blobs = ndimage.gaussian_filter(random.normal(size=(12, 32, 24)), (0, 2, 2)) > 0.1
    masks = (blobs * random.integers(1, 3, blobs.shape)).repeat(cell, 1).repeat(cell, 2)
    masks[0] = 0
    logits = torch.nn.functional.one_hot(torch.tensor(masks)).movedim(-1, 1)
    for mask, kept in zip(masks, with_largest_region(logits).argmax(1).numpy(), strict=True):
        regions, _ = ndimage.label(mask, np.ones((3, 3)))
        assert np.array_equal(
            kept, mask * (regions == 1 + np.bincount(regions.ravel(), minlength=2)[1:].argmax())
        )


@pytest.mark.parametrize(
    "values",
    [
        {"method.alpha": 0.01},
        {"augment.rotation": 30},
        {"augment.scale": 1.5},
        {"augment.crop": 0.5},
        {"augment.rare_classes": 1},
        {"augment.color": 0.5},
        {"scoring.largest_region": True},
    ],
    ids=str,
)
def test_a_setting_changes_what_is_learnt(build, values):
    methods = [build(values={"data.size": 64, "optimizer.lr": 0.5} | given) for given in ({}, values)]
    for method, step in itertools.product(methods, range(4)):
        method.step(step)
    assert not same_weights(*(method.model.state_dict() for method in methods))
