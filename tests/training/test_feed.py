import itertools

import numpy as np
import pytest
import torch

from pupiltune import InputError
from pupiltune_trainables.data.augment import Pipeline, moved
from pupiltune_trainables.data.feed import Feed, Stream
from tiny import tiny_job

ALL_MOVES = torch.tensor(list(itertools.product([False, True], repeat=4)))


def feed_of(job):
    return Feed(job.config, job.dataset, job.selection(), torch.device("cpu"))


@pytest.mark.parametrize("shape", [(5, 5, 3), (5, 5), (4, 6, 3)])
def test_moves_equal_numpys(shape):
    frames = np.random.default_rng(0).integers(0, 255, (16, *shape), np.uint8)
    for frame, result, (quarter, half, across, down) in zip(
        frames, moved(torch.tensor(frames), ALL_MOVES), ALL_MOVES.tolist(), strict=True
    ):
        expected = np.rot90(frame, 2 * half + (quarter and shape[0] == shape[1]))
        expected = np.fliplr(expected) if across else expected
        assert np.array_equal(result, np.flipud(expected) if down else expected)


def test_each_pass_shows_every_frame_once():
    stream = Stream("labeled", 0, np.arange(10, 17), None, 3)
    passes = np.concatenate([stream.rows_at(step) for step in range(7)]).reshape(3, 7)
    assert all(sorted(one) == list(range(10, 17)) for one in passes)
    assert len({tuple(one) for one in passes}) == 3


def test_weighted_frames_come_up_by_their_weight():
    stream = Stream("labeled", 0, np.array([4, 9]), np.array([0.2, 0.8]), 50)
    assert (np.concatenate([stream.rows_at(step) for step in range(40)]) == 9).mean() == pytest.approx(
        0.8, abs=0.03
    )


def test_images_and_masks_move_together(videos, tmp_path):
    job = tiny_job(videos, tmp_path, {"augment.albumentations": [{"name": "Transpose", "p": 0.5}]})
    rows, turned = job.selection().labeled, set()
    pairs = {
        np.rot90(image, turns)[::flip].tobytes(): ((turns, flip), np.rot90(mask, turns)[::flip])
        for image, mask in zip(job.dataset.images(rows), job.dataset.masks(rows), strict=True)
        for turns, flip in itertools.product(range(4), (1, -1))
    }
    for step in range(30):
        for image, mask in zip(*feed_of(job).labeled(step), strict=True):
            move, expected = pairs[image.permute(1, 2, 0).byte().numpy().tobytes()]
            turned.add(move)
            assert np.array_equal(mask, expected)
    assert len(turned) == 8


def test_a_batch_depends_on_seed_and_step_alone(videos, tmp_path):
    noise = {"augment.albumentations": [{"name": "OneOf", "p": 1, "transforms": [{"name": "GaussNoise"}]}]}
    job, other = (tiny_job(videos, tmp_path, noise | {"train.seed": seed}) for seed in (0, 1))
    used = feed_of(job)
    earlier = [used.unlabeled(step) for step in range(4)]
    assert torch.equal(earlier[3], feed_of(job).unlabeled(3))
    assert not torch.equal(earlier[3], earlier[2])
    assert not torch.equal(earlier[3], feed_of(other).unlabeled(3))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        ({"name": "GausNoise"}, "Did you mean GaussNoise"),
        ({"name": "GaussNoise", "var_limit": 3}, "var_limit"),
    ],
)
def test_a_transform_that_would_be_ignored_is_refused(transform, message):
    with pytest.raises(InputError, match=message):
        Pipeline([transform])
