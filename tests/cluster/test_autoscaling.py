"""The shape of cluster.yaml, a head without CPUs and no worker yet, under Ray's autoscaler with simulated machines."""

import json

import pyarrow.parquet as pq
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID, FAKE_HEAD_NODE_TYPE
from ray.autoscaler._private.util import prepare_config

from cluster.hosts import CHECKOUT, Network, until
from cluster.witnessed import SOURCE, arguments, noted

START = f"""
RAY_FAKE_CLUSTER=1 RAY_enable_autoscaler_v2=1 RAY_USAGE_STATS_REPORT_URL=off \\
RAY_CLOUD_INSTANCE_ID={FAKE_HEAD_NODE_ID} RAY_OVERRIDE_NODE_ID_FOR_TESTING={FAKE_HEAD_NODE_ID} \\
ray start --head --num-cpus=0 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
"""
SIMULATED = {
    "file_mounts": {},
    "max_workers": 2,
    "provider": {
        "type": "external",  # under its own name it needs a file that Ray's wheel lacks
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "head_node_id": FAKE_HEAD_NODE_ID,
        "launch_multiple": True,
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "head_node_type": FAKE_HEAD_NODE_TYPE,
    "available_node_types": {
        FAKE_HEAD_NODE_TYPE: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "small": {"resources": {"CPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 2},
    },
}


def test_a_study_on_an_empty_cluster_makes_it_grow_to_its_limit(tmp_path, videos):
    aws = prepare_config(yaml.safe_load((CHECKOUT / "cluster.yaml").read_text()))
    values = {"train.steps": 200, "study.seeds": 2, "ablation.reference": None}
    values |= {"ablation.factors": {"method.lambda": [0.1]}}
    with Network(tmp_path, ["head"]) as network:
        host = network.add("head", views=[CHECKOUT])
        host.use_checkout()
        # Under this name it also keeps Ray from asking the clouds' metadata addresses.
        host.write("ray_bootstrap_config.yaml", json.dumps(aws | SIMULATED))
        host.write("witness.py", SOURCE)
        host.receive(videos, "frames")
        host.run(f"ray get-auth-token --generate; {START.strip()} >ray.log 2>&1")
        assert sum("raylet/raylet " in line.partition("--")[0] for line in host.processes()) == 1

        host.run("touch hold")
        words = arguments("ablate", "ablation", "--data", "frames", "--out", "out", values=values)
        host.run(f"(set +e; pupiltune {words} --address auto; echo $? >status) >study.log 2>&1 &")
        status, notes = host.home / "status", []

        def both_run():
            assert not status.exists(), (host.home / "study.log").read_text()
            notes[:] = noted(host)
            return len({note["run"] for note in notes}) == 2

        until(both_run, "two runs are under way at once")
        assert max(note["step"] for note in notes) < values["train.steps"] - 1
        host.run("rm hold")
        until(lambda: status.exists() and status.read_text(), "the study ends")
        assert status.read_text() == "0\n", (host.home / "study.log").read_text()
    assert pq.read_table(host.home / "out/trials.parquet")["status"].to_pylist() == ["complete"] * 2
