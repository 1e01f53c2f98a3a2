import math

import numpy as np
import pytest
import torch
from torchvision.models.detection.fcos import FCOS
from torchvision.ops import batched_nms, masks_to_boxes

import pupiltune
from pupiltune_analysis.scores import by_class, headline, read_scores, score_table
from pupiltune_spaces.config import AugmentSettings
from pupiltune_trainables.box_batches import PADDING, UNSURE, padded
from pupiltune_trainables.data.augment import draw_moves
from pupiltune_trainables.data.generated_lesions import LESIONS, write_lesions
from pupiltune_trainables.data.views import Placement, draw_view
from pupiltune_trainables.loop import build_method
from pupiltune_trainables.methods.fusion import Fusion
from pupiltune_trainables.models.fcos import Dense, Fcos
from pupiltune_trainables.tasks.detection import found_boxes
from pupiltune_trainables.tasks.fcos_loss import fcos_loss
from tiny import TINY, TINY_FOR, hardware_for, same_weights, tiny_job, trained

DETECTION = TINY_FOR["detection"]
UNKNOWN = {"data.unknown": ["ocular trauma"]}
SIDES = torch.tensor([256.0, 128, 256, 128])


def method_for(lesions, folder, values):
    job = tiny_job(lesions, folder, DETECTION | values, "supervised")
    return build_method(job, hardware_for(job))


def random_boxes(random, count):
    corners = np.sort(random.random((count, 2, 2)), 1).reshape(count, 4)
    return np.column_stack([corners, random.integers(3, size=count)])


@pytest.fixture(scope="module")
def fcos():
    torch.manual_seed(0)
    network = Fcos("resnet10t", 3, pretrained=False, channels=64, convs=1)
    network.head.classification_head.cls_logits.weight.data *= 10
    return network, network(torch.randn(3, 3, 128, 256)).detach()


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_torchvisions(fcos, seed):
    (network, outputs), random = fcos, np.random.default_rng(seed)
    dense, boxes = Dense.of(outputs), [random_boxes(random, count) for count in (7, 0, 2)]
    points, strides = dense.points[0] * SIDES[:2], dense.strides[0] * SIDES[:2]
    anchors = torch.cat([points - strides / 2, points + strides / 2], 1)
    network.pyramid.out_channels = 64
    theirs = FCOS(network.pyramid, 3)
    said = {
        "cls_logits": dense.logits,
        "bbox_ctrness": dense.centeredness[..., None],
        "bbox_regression": theirs.box_coder.encode(anchors, dense.boxes * SIDES),
    }
    targets = [
        {"boxes": torch.tensor(own[:, :4]).float() * SIDES, "labels": torch.tensor(own[:, 4]).long()}
        for own in boxes
    ]
    expected = sum(theirs.compute_loss(targets, said, [anchors] * 3, [512, 128, 32, 8, 2]).values())
    torch.testing.assert_close(fcos_loss(dense, torch.tensor(padded(boxes))), expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, [0, UNSURE, PADDING]),
        ({"method.threshold": 0.9}, [UNSURE, UNSURE, PADDING]),
        ({"method.threshold": 0.1}, [0, 0, 0]),
        ({"method.background": 0.4}, [0, PADDING, PADDING]),
    ],
)
def test_a_teachers_box_is_learnt_unsure_or_background(lesions, tmp_path, values, expected):
    outputs = [
        [math.log(score**2 / (1 - score**2)), 99, left, 0, left + 0.2, 0.2, 0, 0, 0, 0]
        for score, left in [(0.8, 0), (0.35, 0.3), (0.25, 0.6)]
    ]
    method = method_for(lesions, tmp_path, {"method.name": "mean-teacher"} | values)
    method.teacher.forward = lambda whole: torch.tensor([outputs] * len(whole))
    assert method.guesses(*method.feed.unlabeled_whole(0), 0)[0, :, 4].tolist() == expected


def test_an_unsure_region_teaches_nothing(fcos):
    outputs = fcos[1].clone().requires_grad_()
    fcos_loss(Dense.of(outputs), torch.tensor([[[0, 0, 0.49, 1, UNSURE]]] * 3)).backward()
    taught = outputs.grad[0].abs().sum(1) > 0
    assert torch.equal(taught, Dense.of(outputs).points[0, :, 0] > 0.49)


def test_the_boxes_found_are_those_of_torchvisions_suppression(fcos):
    outputs = fcos[1][:1, -170:]
    dense = Dense.of(outputs)
    confidences = (dense.logits.sigmoid() * dense.centeredness.sigmoid()[..., None]).sqrt()[0]
    points, classes = (confidences >= 0.05).nonzero().T
    rows = torch.column_stack([dense.boxes[0, points].clamp(0, 1), classes, confidences[points, classes]])
    expected = rows[batched_nms(rows[:, :4], rows[:, 5], classes, 0.6)][:100]
    (found,) = found_boxes(outputs)
    assert 20 < len(expected) < len(rows)
    torch.testing.assert_close(found[found[:, 5] > 0], expected)


@pytest.mark.parametrize("shape", [(128, 128), (96, 160)])
@pytest.mark.parametrize(
    "view", [None, {"rotation": 180, "scale": 1.2}, {"crop": 0.75}], ids=["flips", "turns", "crops"]
)
def test_boxes_follow_the_pixels_of_oval_lesions(shape, view):
    random, settings, count = np.random.default_rng(0), AugmentSettings(**view or {}), 24
    centers, halves = random.uniform(0.45, 0.55, (count, 2)), random.uniform(0.05, 0.15, (count, 2))
    y, x = (np.indices(shape) + 0.5) / np.reshape(shape, (2, 1, 1))
    ovals = [
        np.hypot((x - at[0]) / half[0], (y - at[1]) / half[1]) < 1
        for at, half in zip(centers, halves, strict=True)
    ]
    views = torch.tensor(np.array([draw_view(settings, shape, None, random) for _ in ovals])).float()
    moves, seen = torch.tensor(draw_moves(settings, count, random)), settings.crop_shape(shape)
    place = Placement(moves, views if view else None, seen, "zeros")
    boxes = place.boxes(torch.tensor(np.hstack([centers - halves, centers + halves])).float()[:, None])[:, 0]
    drawn = masks_to_boxes(place(torch.tensor(np.array(ovals)).byte())) + torch.tensor([0, 0, 1, 1])
    torch.testing.assert_close(boxes * torch.tensor(seen[::-1] * 2), drawn, atol=1.6, rtol=0)


def test_boxes_follow_albumentations(lesions, tmp_path):
    still = {"augment.flips": False, "augment.quarter_turns": False}
    flipped = still | {"augment.albumentations": [{"name": "HorizontalFlip", "p": 1}]}
    (images, boxes), (mirrored, moved) = (
        method_for(lesions, tmp_path, v).feed.labeled(0) for v in (still, flipped)
    )
    assert torch.equal(mirrored, images.flip(3))
    boxes, moved = boxes[boxes[..., 4] != PADDING], moved[moved[..., 4] != PADDING]
    boxes[:, [0, 2]] = 1 - boxes[:, [2, 0]]
    torch.testing.assert_close(moved, boxes)


@pytest.mark.parametrize("fit", ["stretch", "pad"])
def test_the_labels_that_are_trained_on_score_perfectly(lesions, tmp_path, fit):
    task = method_for(lesions, tmp_path, {"data.fit": fit, "data.size": [96, 64]}).task
    dataset, rows = task.job.dataset, task.job.selection().val
    records = []
    for row, boxes in zip(rows, torch.tensor(task.labels(dataset, rows)), strict=True):
        prediction = torch.column_stack([boxes * torch.tensor([64, 96, 64, 96, 1]), boxes[:, 4] >= 0])
        names = {"split": "val", "seed": 0, "group": "one", "image": str(row)}
        records += [names | scored for scored in task.score(prediction, dataset, row, quick=False)]
    assert headline(score_table(records, "detection")) == pytest.approx(1)


def test_only_the_auxiliary_detector_is_told_of_unknown_boxes(lesions, tmp_path):
    tasks = [
        method_for(lesions, tmp_path, UNKNOWN | {"method.unknown_labels": told}).task
        for told in (False, True)
    ]
    dataset, rows = tasks[0].job.dataset, tasks[0].job.selection().labeled
    hidden, told = (task.labels(dataset, rows)[..., 4] for task in tasks)
    is_unknown = told == dataset.classes.index("unknown")
    assert is_unknown.any()
    assert np.array_equal(hidden, np.where(is_unknown, UNSURE, told))


EMBED = {"method.name": "mean-teacher", "method.embed": True, "method.crops": 1, "method.color": 0}


@pytest.mark.parametrize("beta", [0.5, 1])
def test_an_embedded_crop_is_a_labelled_box_blended_in(lesions, tmp_path, beta, monkeypatch):
    method = method_for(
        lesions, tmp_path, EMBED | {"method.beta": beta, "data.size": 128, "augment.flips": False}
    )
    dataset, labels = method.task.job.dataset, method.task.labels
    y, x = np.indices((128, 128)) + 0.5

    def ramps(rows):
        """Each pixel tells its place, and its frame's row."""
        return np.array([np.dstack([x * 2, y * 2, np.full_like(x, row)]) for row in rows], np.uint8)

    monkeypatch.setattr(dataset, "images", ramps)
    none = torch.tensor(padded([[], []]))
    images, boxes = method.library.embedded(torch.full((2, 3, 128, 128), 40.0), none, 0)
    for image, (*corners, kind) in zip(images, boxes[:, 1].tolist(), strict=True):
        changed = (image != 40).any(0)
        torch.testing.assert_close(
            masks_to_boxes(changed[None])[0] + torch.tensor([0, 0, 1, 1]),
            128 * torch.tensor(corners),
            atol=0.5,
            rtol=0,
        )
        xs, ys, rows = (image[:, changed] - (1 - beta) * 40) / beta
        source = np.array([xs.min() / 256, ys.min() / 256, xs.max() / 256, ys.max() / 256, kind])
        assert np.abs(labels(dataset, [round(float(rows.mean()))])[0] - source).max(1).min() < 0.012


@pytest.mark.parametrize("rarity", [0, 1])
def test_rare_classes_are_embedded_most_often(lesions, tmp_path, rarity):
    method = method_for(
        lesions, tmp_path, EMBED | UNKNOWN | {"method.rarity": rarity, "train.batch_size": 2000}
    )
    job = method.task.job
    ids = np.concatenate([job.dataset.boxes(row)[1] for row in job.selection().labeled])
    counts = np.bincount(ids, minlength=len(job.dataset.classes))[:-1]
    _, boxes = method.library.embedded(torch.zeros(1000, 3, 8, 8), torch.tensor(padded([[]] * 1000)), 0)
    expected = np.where(counts, counts.clip(1) ** -float(rarity), 0)
    assert counts.max() > 2 * counts[counts > 0].min()
    assert np.bincount(boxes[:, 1, 4].long(), minlength=len(counts)) / 1000 == pytest.approx(
        expected / expected.sum(), abs=0.04
    )


HERE, THERE = [0.1, 0.1, 0.4, 0.4], [0.6, 0.6, 0.9, 0.9]


@pytest.mark.parametrize(
    ("teachers", "found", "expected"),
    [
        ([*HERE, 0], [*THERE, 2, 0.65], [0, 2]),
        ([*HERE, 0], [*THERE, 2, 0.55], [0]),
        ([*HERE, 0], [*THERE, 1, 0.99], [0]),
        ([*HERE, 0], [*HERE, 2, 0.85], [0]),
        ([*HERE, 0], [*HERE, 2, 0.95], [2]),
        ([*HERE, 1], [*HERE, 2, 0.75], [2]),
        ([*HERE, UNSURE], [*HERE, 2, 0.65], [2]),
    ],
    ids=["apart", "faint", "known", "trusted", "beaten", "weak class", "unsure"],
)
def test_an_unknown_object_replaces_a_box_only_from_its_class_threshold(teachers, found, expected):
    merged = Fusion(None, 0.6, torch.tensor([0.9, 0.7, 0.2])).merged(
        torch.tensor([[teachers]]), torch.tensor([[found]])
    )
    assert [kind for kind in merged[0, :, 4].tolist() if kind != PADDING] == expected


def test_fusion_learns_from_two_earlier_runs_and_validation_alone(lesions, tmp_path):
    values = TINY | DETECTION | UNKNOWN | {"train.steps": 30, "optimizer.lr": 3e-3, "method.wait": 0.9}
    values |= {
        "method.fusion": True,
        "method.unknown_threshold": 0.1,
        "method.gamma": 2,
        "scoring.network": "student",
    }
    pupiltune.train("lesion-detection", data=lesions, out=tmp_path / "run", overrides=values)
    job = tiny_job(lesions, tmp_path / "run", values, "lesion-detection")
    teacher, detector = job.earlier().values()
    assert [run.config.method.unknown_labels for run in (teacher, detector)] == [False, True]
    scores = read_scores(teacher.folder.scores_file)
    assert set(scores["split"].to_pylist()) == {"val"}
    precisions, method = by_class(scores), build_method(job, hardware_for(job))
    assert max(precisions.values()) > 0
    assert method.fusion.thresholds[:-1].tolist() == pytest.approx(
        [math.exp(2 * (precisions.get(name, 0) - 1)) for name in job.dataset.classes[:-1]]
    )
    assert same_weights(method.fusion.detector.state_dict(), trained(detector))
    whole, place = method.feed.unlabeled_whole(0)
    assert (method.guesses(whole, place, 0)[..., 4] == len(job.dataset.classes) - 1).any()


def test_a_run_whose_earlier_one_failed_says_so(lesions, tmp_path):
    values = TINY | DETECTION | UNKNOWN | {"method.fusion": True, "optimizer.lr": 1e30}
    with pytest.raises(pupiltune.TrainingError, match=r"supervised teacher.*failed.*Diverged"):
        pupiltune.train("lesion-detection", data=lesions, out=tmp_path, overrides=values)


def test_another_clinic_need_not_have_the_unknown_class(lesions, tmp_path):
    trained(tiny_job(lesions, tmp_path / "run", DETECTION | UNKNOWN | {"train.steps": 1}))
    write_lesions(tmp_path / "clinic", images={"test": 8}, seed=7)
    known = [name for name in LESIONS if name != "ocular trauma"]
    values = {"data.classes": known, "data.ignore": ["ocular trauma"]}
    assert len(pupiltune.evaluate(tmp_path / "run", data=tmp_path / "clinic", overrides=values)) == 8
