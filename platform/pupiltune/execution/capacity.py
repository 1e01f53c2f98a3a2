"""The nodes that a cluster has, and those that its autoscaler may add."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psutil
import ray

from pupiltune.execution.layout import Node
from pupiltune_spaces.errors import TrainingError
from pupiltune_spaces.files import read_yaml


def _node(resources: Mapping[str, float]) -> Node:
    return Node(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))


def live_nodes() -> list[Node]:
    """The driver's own comes first."""
    nodes = {node["NodeID"]: _node(node["Resources"]) for node in ray.nodes() if node["Alive"]}
    if not (
        own := nodes.pop(ray.get_runtime_context().get_node_id(), None)
    ):  # Ray would wait for it for ever
        raise TrainingError("Ray's node on this machine has died. The same command goes on from here.")
    return [own, *nodes.values()]


def possible_nodes() -> list[Node]:
    live = live_nodes()
    if not (config := _autoscaler_config()):
        return live
    head = next(
        _node(node["Resources"]) for node in ray.nodes() if "node:__internal_head__" in node["Resources"]
    )
    return grown(config, head, live)


def grown(config: Mapping[str, Any], head: Node, live: list[Node]) -> list[Node]:
    """At its largest. A lab's machines tell their size only once they have joined, and until then count like the head."""
    most, kinds = config.get("max_workers", 0), config.get("available_node_types", {}).values()
    if not all(kind.get("resources") for kind in kinds if kind.get("max_workers", most)):
        return live + [head] * (1 + most - len(live))
    workers = [
        _node(kind["resources"]) for kind in kinds for _ in range(min(most, kind.get("max_workers", most)))
    ]
    return [head, *sorted(workers, key=lambda node: (node.gpus, node.cpus), reverse=True)[:most]]


def _autoscaler_config() -> dict[str, Any]:
    """Ray has no call for it. The autoscaler runs on the head, with the file as an argument."""
    port = ray.get_runtime_context().gcs_address.rpartition(":")[2]
    for process in psutil.process_iter(["cmdline"]):
        options = dict(word.partition("=")[::2] for word in process.info["cmdline"] or [])
        if (file := options.get("--autoscaling-config")) and options.get("--gcs-address", "").endswith(
            f":{port}"
        ):
            return read_yaml(Path(file).expanduser())
    return {}
