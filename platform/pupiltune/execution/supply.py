"""Brings the pack and the starting weights from the driver's cache into a node's own, once."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import ray
from filelock import FileLock

from pupiltune_spaces.files import cache_folder, replacing
from pupiltune_trainables.job import Job

_PIECE, _PIECES_UNDER_WAY = 2**24, 3


def _read_piece(file: Path, start: int) -> bytes:
    with file.open("rb") as opened:
        opened.seek(start)
        return opened.read(_PIECE)


@dataclass(frozen=True)
class Supply:
    node: str
    cache: Path
    sizes: dict[str, int]
    """By path within the cache."""

    @classmethod
    def of(cls, job: Job) -> Self:
        """On the driver."""
        cache, weights = cache_folder().absolute(), job.cached_files()
        if not all(
            file.exists() for file in weights
        ):  # a search has drawn a network that was not built before
            from pupiltune_trainables.models.network import pretrained_encoder

            pretrained_encoder(job.config.model, job.config.data.shape)
        datasets = [job.dataset, *(test.dataset for test in job.tests.values())]
        files = [*weights, *(file for dataset in datasets for file in dataset.cached_files)]
        sizes = {str(file.relative_to(cache)): file.stat().st_size for file in files}
        return cls(ray.get_runtime_context().get_node_id(), cache, sizes)

    def fetch(self) -> None:
        """On a worker. Where several start together, one copies and the others wait for it."""
        if not self._missing():
            return
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / ".fetch.lock"):
            for name in self._missing():
                self._copy(name)

    def _missing(self) -> list[str]:
        files = {name: cache_folder() / name for name in self.sizes}
        return [
            name
            for name, file in files.items()
            if not file.exists() or file.stat().st_size != self.sizes[name]
        ]

    def _copy(self, name: str) -> None:
        (cache_folder() / Path(name).parts[0]).mkdir(mode=0o700, exist_ok=True)  # patients' images
        on_driver = {"ray.io/node-id": self.node}
        read = ray.remote(num_cpus=0, scheduling_strategy="DEFAULT", label_selector=on_driver)(_read_piece)
        pieces: deque[ray.ObjectRef] = deque()
        with replacing(cache_folder() / name) as scratch, scratch.open("wb") as file:
            for start in range(0, self.sizes[name], _PIECE):
                pieces.append(read.remote(self.cache / name, start))
                if len(pieces) == _PIECES_UNDER_WAY:
                    file.write(ray.get(pieces.popleft()))
            file.writelines(ray.get(list(pieces)))
