"""Every kind of fault, on one machine and on a cluster. It takes long: `make fault-test` runs it."""

import os
import subprocess
from contextlib import ExitStack

import pytest

from faults.nodes import Nodes
from faults.strikes import strike
from faults.victim import Victim


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a small disk")
def test_faults_on_one_machine(videos, tmp_path):
    names = [
        *["kill_worker", "kill_worker_in_checkpoint", "kill_driver", "fill_disk"] * 2,
        *["kill_driver_in_checkpoint", "truncate_checkpoint", "kill_own_raylet", "sigterm", "ctrl_c"],
    ]
    (disk := tmp_path / "disk").mkdir()
    with ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "small", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        strike(victim := Victim(videos, tmp_path, runs=2 * len(names)), names, seed=1)
        victim.check_against_an_unbroken_study()


@pytest.mark.parametrize(
    ("workers", "names"),
    [
        (1, ["kill_node", "kill_node_in_checkpoint", "kill_worker", "kill_driver", "sigterm"]),
        (2, ["kill_node", "kill_worker", "kill_worker_in_checkpoint", "kill_driver", "sigterm"]),
    ],
)
def test_faults_on_a_cluster(videos, tmp_path, workers, names):
    with Nodes(tmp_path, 2) as nodes:
        victim = Victim(videos, tmp_path, runs=14 if workers == 1 else 6, workers=workers, nodes=nodes)
        strike(victim, names, seed=1 + workers)
        victim.check_against_an_unbroken_study()
    assert sum(bool(list(cache.glob("packs/*/about.json"))) for cache in nodes.caches) >= 2
