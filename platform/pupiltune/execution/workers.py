"""A run on several workers, through Ray Train's TorchTrainer."""

import asyncio
import functools
import os
import uuid
from collections.abc import Generator
from pathlib import Path
from typing import Any

import psutil
import ray
import torch.distributed as dist
from ray.train import RunConfig, ScalingConfig
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer

from pupiltune.execution.assignment import Assignment
from pupiltune.execution.cluster import ray_scratch
from pupiltune.execution.faults import Fault, FaultError
from pupiltune_trainables import ranks
from pupiltune_trainables.run_folder import Validation


class _Relay:
    """Holds the workers at each validation until they hear whether to go on, so a stop is always clean.

    The trainer runs in it too: as a thread of the driver's it could not be ended at a Ctrl-C.
    """

    def __init__(self) -> None:
        self._validations: asyncio.Queue[Validation | None] = asyncio.Queue()
        self._answers: asyncio.Queue[bool] = asyncio.Queue()

    async def train(self, assignment: Assignment, itself: Any) -> Fault | None:
        try:
            await asyncio.to_thread(_fit, assignment, itself)
        except Exception as error:
            return Fault.of(error)
        finally:
            await self._validations.put(None)
        return None

    async def ask(self, validation: Validation) -> bool:
        await self._validations.put(validation)
        return await self._answers.get()

    async def listen(self) -> Validation | None:
        return await self._validations.get()

    async def answer(self, go_on: bool) -> None:
        await self._answers.put(go_on)


class _OwnGroupBackend(Backend):
    share_cuda_visible_devices = True


class _OwnGroupConfig(TorchConfig):
    """Leaves the process group to the workers: the TCP store that Ray makes listens on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _OwnGroupBackend


class _ClusterBackend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(_use_the_nodes_own_interface)
        super().on_start(worker_group, backend_config)


class _ClusterConfig(TorchConfig):
    @property
    def backend_cls(self) -> type[Backend]:
        return _ClusterBackend


def _use_the_nodes_own_interface() -> None:
    """Gloo takes its address from the host's name, which Debian and Ubuntu map to loopback."""
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(address.address == own for address in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


def _work(assignment: Assignment, relay: Any, meeting_file: Path | None) -> None:
    if meeting_file:
        context, backend = ray.train.get_context(), "nccl" if assignment.layout.gpus else "gloo"
        dist.init_process_group(
            backend, meeting_file.as_uri(), rank=context.get_world_rank(), world_size=context.get_world_size()
        )
    for validation in assignment.carry_out():
        answer = [ray.get(relay.ask.remote(validation))] if ranks.rank() == 0 else []
        if not all(ranks.gathered(answer)):
            break
    if meeting_file:
        dist.destroy_process_group()


def _fit(assignment: Assignment, relay: Any) -> None:
    os.environ["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"] = "0.25"  # how soon a run's end is seen
    layout, private = assignment.layout, assignment.private
    with ray_scratch() as scratch:
        work = functools.partial(_work, assignment, relay, Path(scratch, "meeting") if private else None)
        TorchTrainer(
            lambda: work(),
            torch_config=_OwnGroupConfig() if private else _ClusterConfig(),
            scaling_config=ScalingConfig(
                num_workers=assignment.job.config.train.workers,
                use_gpu=bool(layout.gpus),
                resources_per_worker=layout.worker_resources,
            ),
            run_config=RunConfig(name=uuid.uuid4().hex, storage_path=scratch),
        ).fit()


def on_workers(assignment: Assignment) -> Generator[Validation, None, None]:
    """Like `Assignment.carry_out`. Closing it returns once the workers are free."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    relay: Any = ray.remote(num_cpus=0, scheduling_strategy="DEFAULT", label_selector=here)(_Relay).remote()
    try:
        ending = relay.train.remote(assignment, relay)
        try:
            while (validation := ray.get(relay.listen.remote())) is not None:
                yield validation
                relay.answer.remote(True)
        except GeneratorExit:
            relay.answer.remote(False)
            ray.wait([ending])
            return
        if fault := ray.get(ending):
            raise FaultError(fault)
    finally:
        ray.kill(relay)
