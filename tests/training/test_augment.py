"""The device's augmentation against scipy, torchvision and plain counting."""

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torchvision.transforms.v2 import functional as vision

from pupiltune_spaces.config import AugmentSettings, Config
from pupiltune_trainables.data.color import blurred, recolored
from pupiltune_trainables.data.feed import Feed
from pupiltune_trainables.data.selection import Selection, favoring_rare_classes
from pupiltune_trainables.data.views import Placement, draw_view
from pupiltune_trainables.tasks import task_of
from tiny import tiny_job

IMAGES = 60 + 100 * torch.rand(2, 3, 12, 16, generator=torch.Generator().manual_seed(0))
EVERYTHING = {"rotation": 180, "scale": 1.5, "crop": 0.5, "rare_classes": 0.5}


def changed(gamma=1.0, brightness=1.0, contrast=1.0, saturation=1.0, hue=0.0):
    return recolored(IMAGES, torch.tensor([[gamma, brightness, contrast, saturation, hue], [1, 1, 1, 1, 0]]))


def test_each_colour_change_is_what_its_name_says():
    image = IMAGES[0]
    turn = torch.tensor(Rotation.from_rotvec(0.4 * np.ones(3) / 3**0.5).as_matrix()).float()
    for result, expected in [
        (changed(gamma=1.7), 255 * vision.adjust_gamma(image / 255, 1.7)),
        (changed(brightness=1.9), 255 * vision.adjust_brightness(image / 255, 1.9)),
        (changed(contrast=0), image.mean().expand_as(image)),
        (changed(saturation=0), image.mean(0).expand_as(image)),
        (changed(hue=0.4), torch.einsum("ij,jhw->ihw", turn, image)),
    ]:
        torch.testing.assert_close(result, torch.stack([expected, IMAGES[1]]), atol=1e-3, rtol=0)


def test_each_frame_is_blurred_by_its_own_sigma():
    expected = ndimage.gaussian_filter(IMAGES[0].numpy(), 1.2, mode="nearest", radius=4, axes=(1, 2))
    torch.testing.assert_close(
        blurred(IMAGES, torch.tensor([1.2, 0])), torch.stack([torch.tensor(expected), IMAGES[1]])
    )


def test_a_view_of_an_oblong_frame_turns_and_scales_without_shear():
    settings, random, scales = AugmentSettings(rotation=40, scale=1.5, crop=0.5), np.random.default_rng(0), []
    places = torch.tensor(np.indices((256, 384))[None]).float()
    for _ in range(40):
        view = torch.tensor(draw_view(settings, (256, 384), None, random)[None]).float()
        (seen,) = Placement(torch.zeros(1, 4, dtype=bool), view, (128, 192))(places).numpy()
        down, across = (seen[:, 72, 96] - seen[:, 64, 96]) / 8, (seen[:, 64, 104] - seen[:, 64, 96]) / 8
        assert across == pytest.approx([-down[1], down[0]], abs=1e-3)
        assert abs(np.degrees(np.arctan2(down[1], down[0]))) <= 40
        scales.append(np.hypot(*down))
    assert 1 / 1.5 <= min(scales) < 0.75
    assert 1.35 < max(scales) <= 1.5


def test_crops_find_a_speck_as_often_as_a_large_class():
    mask, random = np.zeros((128, 128), np.uint8), np.random.default_rng(0)
    mask[:40, :40], mask[100, 120], mask[60:70] = 1, 2, 255
    settings = AugmentSettings(crop=0.25)
    views = [
        draw_view(settings, mask.shape, task_of(Config(), "abc").focus(mask, random), random)
        for _ in range(300)
    ]
    place = Placement(torch.zeros(300, 4, dtype=bool), torch.tensor(np.array(views)).float(), (32, 32))
    crops = place(torch.tensor(mask).expand(300, -1, -1)).flatten(1)
    assert [(crops == one).any(1).float().mean() for one in (1, 2)] == pytest.approx([0.5, 0.5], abs=0.08)


def test_a_frame_with_a_rare_class_comes_up_more():
    class Frames:
        layout = {"shows": np.array([[1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [1, 0, 0, 0]], bool)}

    chances = favoring_rare_classes(Frames, Selection(*[np.arange(4)] * 4), 0.6, slice(1, None))
    assert chances == pytest.approx([0.1 + 0.3 / 3, 0.1 + 0.3 / 3, 0.1 + 0.3 / 3 + 0.3, 0.1])


def test_masks_follow_their_images_through_every_change_of_shape(videos, tmp_path, monkeypatch):
    job = tiny_job(videos, tmp_path, {"data.size": [64, 128], "augment": EVERYTHING})
    # Frames painted from their own masks show any slip between the two.
    monkeypatch.setattr(job.dataset, "images", lambda rows: job.dataset.masks(rows)[..., None].repeat(3, -1))
    feed = Feed(job.config, job.dataset, job.selection(), torch.device("cpu"))
    images, masks = map(torch.cat, zip(*map(feed.labeled, range(10)), strict=True))
    assert masks.shape == (20, 32, 64)
    assert len(masks.unique()) > 3
    unblended = (images[:, 0] - images[:, 0].round()).abs() < 1e-5
    assert unblended.float().mean() > 0.7
    assert (images[:, 0].round() == masks)[unblended].float().mean() > 0.999
