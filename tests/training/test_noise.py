import cv2
import numpy as np
import pytest
import torch
from scipy import stats

from pupiltune_spaces.methods import NoiseSettings
from pupiltune_trainables.methods.noise import with_noise

IMAGES = torch.tensor(np.random.default_rng(0).integers(1, 255, (4, 3, 64, 80)), dtype=torch.float32)


def noisy(**settings):
    return with_noise(
        IMAGES, NoiseSettings(**settings), torch.Generator().manual_seed(0), len(IMAGES)
    ).numpy()


def test_no_noise_changes_nothing():
    assert np.array_equal(noisy(type="none"), IMAGES)


@pytest.mark.parametrize("sigma", [2, 15, 30])
def test_gaussian_noise_is_normal_and_clipped_at_two_sigma(sigma):
    added = (noisy(type="gaussian", sigma=sigma) - IMAGES.numpy()).ravel() / sigma
    inside = abs(added) < 2 - 1e-4
    assert abs(added).max() == pytest.approx(2, abs=1e-4)
    assert 1 - inside.mean() == pytest.approx(2 * stats.norm.sf(2), abs=0.004)
    assert stats.kstest(added[inside], stats.truncnorm(-2, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize("kernel", [3, 5, 7])
def test_blur_equals_opencv(kernel):
    sigma = 0.3 * ((kernel - 1) / 2 - 1) + 0.8
    expected = [
        [cv2.GaussianBlur(plane, (kernel, kernel), sigma) for plane in image] for image in IMAGES.numpy()
    ]
    np.testing.assert_allclose(noisy(type="blur", kernel=kernel), expected, atol=1e-3)


@pytest.mark.parametrize("fraction", [0.01, 0.03, 0.05])
def test_impulse_noise_turns_that_share_of_values_black_or_white(fraction):
    result = noisy(type="impulse", fraction=fraction)
    changed = result[result != IMAGES.numpy()]
    assert set(changed) == {0, 255}
    assert stats.binomtest(len(changed), result.size, fraction).pvalue > 0.01
    assert stats.binomtest(int((changed == 0).sum()), len(changed)).pvalue > 0.01
