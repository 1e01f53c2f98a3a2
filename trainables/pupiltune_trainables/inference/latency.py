"""How long one frame takes, as live video would bring it: alone, and waited for."""

import time
from itertools import cycle

import numpy as np
import torch

from pupiltune_trainables.data.feed import as_input, on_device
from pupiltune_trainables.job import HeldOut
from pupiltune_trainables.scoring import Scorer

_FRAMES, _FEWEST, _MOST_A_SECOND = 8, 10, 100


def measure_latency(scorer: Scorer, frames: HeldOut, seconds: float = 0.5) -> tuple[float, float]:
    """The median and 99th percentile in ms, from frames that are already at the network's size."""
    predictor, hardware = scorer.task.predictor(scorer.network), scorer.hardware
    times: list[float] = []
    for frame in cycle(frames.dataset.images(frames.rows[:_FRAMES])):
        start = time.perf_counter()
        with torch.no_grad(), hardware.autocast():
            predictor(as_input(on_device(frame[None], hardware.device)))
        if hardware.is_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        timed = times[1:]  # the first call sets the kernels up
        if (sum(timed) >= seconds and len(timed) >= _FEWEST) or len(timed) >= _MOST_A_SECOND * seconds:
            break
    median, p99 = 1000 * np.percentile(timed, [50, 99])
    return float(median), float(p99)
