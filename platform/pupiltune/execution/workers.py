"""A run on several workers, through Ray Train's TorchTrainer."""

import asyncio
import functools
import tempfile
import threading
import uuid
from collections.abc import Generator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import ray
import torch.distributed as dist
from ray.train import RunConfig, ScalingConfig
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer

from pupiltune.execution.layout import Layout
from pupiltune_trainables import ranks
from pupiltune_trainables.job import Job
from pupiltune_trainables.run_folder import Validation


class _Relay:
    """Holds the workers at each validation until they hear whether to go on, so a stop is always clean."""

    def __init__(self) -> None:
        self._validations: asyncio.Queue[Validation | None] = asyncio.Queue()
        self._answers: asyncio.Queue[bool] = asyncio.Queue()

    async def ask(self, validation: Validation | None) -> bool:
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


def _work(job: Job, layout: Layout, relay: Any, meeting_file: Path | None) -> None:
    from pupiltune_trainables.run import carry_out

    if meeting_file:
        rank, backend = ray.train.get_context().get_world_rank(), "nccl" if layout.gpus else "gloo"
        dist.init_process_group(
            backend, meeting_file.as_uri(), rank=rank, world_size=job.config.train.workers
        )
    for validation in carry_out(job, layout.claim(job.config.train)):
        answer = [ray.get(relay.ask.remote(validation))] if ranks.rank() == 0 else []
        if not all(ranks.gathered(answer)):
            break
    if meeting_file:
        dist.destroy_process_group()


def on_workers(job: Job, layout: Layout, private: bool) -> Generator[Validation, None, None]:
    """Like `carry_out`. Closing it returns once the workers are free."""
    relay: Any = ray.remote(num_cpus=0)(_Relay).remote()
    with tempfile.TemporaryDirectory(
        prefix=".ray-", dir=job.folder.path, ignore_cleanup_errors=True
    ) as scratch:
        work = functools.partial(_work, job, layout, relay, Path(scratch, "meeting") if private else None)
        trainer = TorchTrainer(
            lambda: work(),
            torch_config=_OwnGroupConfig() if private else TorchConfig(),
            scaling_config=ScalingConfig(
                num_workers=job.config.train.workers,
                use_gpu=bool(layout.gpus),
                resources_per_worker=layout.worker_resources,
            ),
            run_config=RunConfig(name=uuid.uuid4().hex, storage_path=scratch),
        )
        fitted: Future[Any] = Future()

        def fit() -> None:
            try:
                fitted.set_result(trainer.fit())
            except Exception as error:
                fitted.set_exception(error)
            relay.ask.remote(None)

        # A daemon, so that Ctrl-C need not wait for the next validation.
        threading.Thread(target=fit, daemon=True).start()
        try:
            while (validation := ray.get(relay.listen.remote())) is not None:
                yield validation
                relay.answer.remote(True)
        except GeneratorExit:
            relay.answer.remote(False)
        fitted.result()
    ray.kill(relay)
