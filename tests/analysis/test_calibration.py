"""How often the verdict is right, on simulated studies. `pytest -s` prints the rates."""

import numpy as np
import pytest

from analysis.simulated import differences, scores_of
from pupiltune_analysis.comparison import compare_scores
from pupiltune_analysis.power import detection_rate
from pupiltune_analysis.significance import seed_video_test

# Standard deviations per frame, video, seed, and seed on a video.
NOISES = {
    "typical": (0.06, 0.02, 0.01, 0),
    "videos dominate": (0.06, 0.05, 0.005, 0),
    "seeds dominate": (0.06, 0.02, 0.03, 0),
    "seeds differ by video": (0.06, 0.02, 0.01, 0.02),
}


def found(gain, videos, noise=NOISES["typical"], seeds=(3,)):
    """The share of 40,000 studies with a significant verdict. Videos have 10 to 100 frames."""
    random, (frame, video, seed, both) = np.random.default_rng(0), noise
    verdicts = []
    for _ in range(100):
        frames = random.integers(10, 101, videos)
        terms = [
            random.normal(0, seed, (400, count, 1))
            + random.normal(0, np.sqrt(both**2 + frame**2 / frames), (400, count, videos))
            for count in seeds
        ]
        terms[0] += random.normal(gain, video, (400, 1, videos))
        verdicts.append(seed_video_test(terms, frames).p_value < 0.05)
    return np.mean(verdicts)


@pytest.mark.parametrize("noise", NOISES)
def test_no_true_difference_is_rarely_significant(noise):
    rates = {videos: found(0, videos, NOISES[noise]) for videos in (3, 5, 10, 20)}
    print(f"\nfalse verdicts, {noise}:", ", ".join(f"{v} videos {rate:.1%}" for v, rate in rates.items()))
    assert max(rates.values()) <= 0.08


def test_sides_with_seeds_of_their_own_are_as_well_calibrated():
    rates = {videos: found(0, videos, seeds=(3, 4)) for videos in (3, 5, 10, 20)}
    print(
        "\nfalse verdicts, unpaired seeds:", ", ".join(f"{v} videos {rate:.1%}" for v, rate in rates.items())
    )
    assert max(rates.values()) <= 0.08


def test_a_true_gain_is_found():
    rate = found(0.05, 10)
    print(f"\na gain of 0.05 on 10 videos: found {rate:.1%}")
    assert rate >= 0.9


@pytest.mark.slow
def test_whole_tables_of_scores_get_the_same_rates_and_the_per_image_test_does_not():
    random = np.random.default_rng(0)

    def study(gain, videos):
        frames = random.integers(10, 101, videos)
        baseline = random.uniform(0.4, 0.6, (3, frames.sum()))
        better = baseline + differences(random, frames, gain=gain)
        return compare_scores(scores_of(better, frames), scores_of(baseline, frames))

    null = [study(0, 3 + index % 18) for index in range(270)]
    gains = [study(0.05, 10) for _ in range(60)]
    wrong, paper = np.mean([(c.significant, c.paired_t_p < 0.05) for c in null], axis=0)
    power = np.mean([c.significant for c in gains])
    print(f"\nwhole tables: false verdicts {wrong:.1%}, by paired t {paper:.1%}; gain found {power:.1%}")
    assert wrong <= 0.08
    assert paper > 0.4
    assert power >= 0.9


def test_the_detection_rate_of_the_papers_gain():
    rates = {
        videos: detection_rate(gain=0.04, videos=videos, frames=75 * videos, seeds=3)
        for videos in (3, 5, 10, 30)
    }
    print("\na gain of 0.04:", ", ".join(f"{videos} videos {rate:.0%}" for videos, rate in rates.items()))
    assert rates[3] == pytest.approx(0.5, abs=0.05)
    assert rates[30] == pytest.approx(0.95, abs=0.02)
    assert detection_rate(gain=0.5, videos=1, frames=50, seeds=1) == 0
