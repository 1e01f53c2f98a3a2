"""An ablation ends with the scores of an unbroken one, whatever strikes it."""

import pytest

from faults.strikes import strike
from faults.victim import Victim


@pytest.mark.slow
def test_a_few_faults(videos, tmp_path):
    victim = Victim(videos, tmp_path, runs=6)
    strike(victim, ["kill_worker_in_checkpoint", "truncate_checkpoint", "sigterm"], seed=0)
    victim.check_against_plain_training()
