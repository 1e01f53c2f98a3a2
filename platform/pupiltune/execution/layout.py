"""How many runs fit on the hardware, and what each worker gets."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pupiltune_spaces.config import TrainSettings
from pupiltune_spaces.errors import InputError

if TYPE_CHECKING:
    from pupiltune_trainables.hardware import Hardware

# Past these a worker gains little, so a larger machine runs more trials instead.
_MOST_CPU_THREADS, _MOST_GPU_THREADS = 8, 4


@dataclass(frozen=True)
class Node:
    cpus: int
    gpus: int

    def places(self, gpus: float) -> int:
        """For workers with one thread and this share of a GPU, were there CPUs enough."""
        return self.gpus * int(1 / gpus) if gpus else self.cpus


def this_machine() -> Node:
    import joblib
    import torch

    # Not every Slurm site confines a job to the CPUs that it was given.
    cpus = joblib.cpu_count()
    return Node(min(cpus, int(os.environ.get("SLURM_CPUS_ON_NODE", cpus))), torch.cuda.device_count())


@dataclass(frozen=True)
class Layout:
    gpus: float
    """Per worker, as are the threads."""
    threads: int
    slots: int
    """How many runs go at once."""
    workers: int = 1
    """Of each run."""

    @property
    def worker_resources(self) -> dict[str, float]:
        return {"CPU": self.threads} | ({"GPU": self.gpus} if self.gpus else {})

    def workers_on(self, nodes: Sequence[Node]) -> int:
        return sum(min(node.places(self.gpus), node.cpus // self.threads) for node in nodes)

    def runs_on(self, nodes: Sequence[Node]) -> int:
        return self.workers_on(nodes) // self.workers

    def claim(self, train: TrainSettings) -> "Hardware":
        """Sets the calling process up as one worker."""
        from pupiltune_trainables.hardware import Hardware

        return Hardware.claim(train, gpu=bool(self.gpus), threads=self.threads)


def local_layout(train: TrainSettings) -> Layout:
    return lay_out(train, [this_machine()], "this machine")


def lay_out(train: TrainSettings, nodes: Sequence[Node], place: str) -> Layout:
    """Ray would wait for ever on a request that cannot be met, so it is refused here."""
    nodes = [node for node in nodes if node.cpus] or nodes  # a head that takes no work
    gpu = train.device != "cpu" and any(node.gpus for node in nodes)
    if train.device == "cuda" and not gpu:
        raise InputError(
            f"train.device is 'cuda', but {place} has no GPU that torch can use. Set train.device=auto."
        )
    if gpu:
        nodes = [node for node in nodes if node.gpus]
        fair_share = min(_MOST_GPU_THREADS, *(node.cpus // node.places(train.gpus) for node in nodes))
    else:
        workers_a_node = math.ceil(train.workers / len(nodes))
        fair_share = min(_MOST_CPU_THREADS, max(node.cpus for node in nodes) // workers_a_node)
    threads = train.threads or max(1, fair_share)
    layout = Layout(train.gpus if gpu else 0, threads, slots=0, workers=train.workers)
    if not (slots := layout.runs_on(nodes)):
        has = f"{sum(node.cpus for node in nodes)} CPUs" + (
            f" and {sum(node.gpus for node in nodes)} GPUs" if gpu else ""
        )
        needs = f"train.workers is {train.workers}" + (
            f" with train.threads={threads}" if train.threads else ""
        )
        raise InputError(
            f"{needs}, but {place} has {has}: room for {layout.workers_on(nodes)}. "
            f"Lower {'train.threads or ' if train.threads else ''}train.workers, or name a larger cluster with --address."
        )
    return replace(layout, slots=slots)
