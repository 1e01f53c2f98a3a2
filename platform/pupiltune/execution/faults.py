"""What follows when a run ends in an error."""

import errno
import re
from dataclasses import dataclass
from typing import Literal, Self

from pupiltune_spaces.errors import StorageError, TrainingError
from pupiltune_trainables.run_folder import RunFolder

_TRIES = 3
_DISK_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.EROFS}


@dataclass(frozen=True)
class Fault:
    kind: Literal["run", "process", "storage"]
    """Whether the run's own code raised it, a process or node was lost, or a disk or bucket failed."""
    cause: str

    @classmethod
    def of(cls, error: BaseException) -> Self:
        if isinstance(error, FaultError):
            return error.args[0]
        # Where one worker fails, the others fail for want of it.
        if errors := list(getattr(error, "worker_failures", {}).values()):
            return min(map(cls.of, errors), key=lambda fault: ["storage", "run", "process"].index(fault.kind))
        name, text = type(error).__name__, str(error).strip()
        family = [f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__]
        if any(mark in f"{family}" for mark in _LOST) or "gloo/transport" in text:
            return cls.lost(f"{name}: {text}" if name == "AcceleratorError" else text)
        is_storage = isinstance(error, StorageError) or getattr(error, "errno", None) in _DISK_ERRORS
        return cls("storage" if is_storage else "run", f"{name}: {text[-500:]}")

    @classmethod
    def lost(cls, report: str) -> Self:
        if "low on memory" in report:
            return cls("process", "Its node ran out of memory. Lower train.batch_size, or run fewer at once.")
        if raised := re.findall(r"(?m)^(?!ray\.)[\w.]+Error: .+", report):  # at its start, or by CUDA
            return cls("process", f"{raised[-1]:.500}")
        gist = report.strip().rpartition("\n")[2].partition(". ")[0].partition(": ")[0]
        return cls("process", f"Its process was lost, as when memory runs out or a node goes ({gist:.200}).")


class FaultError(Exception):
    """Carries a `Fault` from another process."""


_LOST = ("ray.exceptions.", "HealthCheck", "WorkerGroupStartup", "torch.distributed.Dist", "AcceleratorError")


def halt(cause: object) -> TrainingError:
    return TrainingError(f"{cause}\nOnce that is mended, the same command goes on from here.")


class Faults:
    """A run that breaks off is tried again for as long as it gets further, since spot machines go again and again."""

    def __init__(self) -> None:
        self._furthest: dict[RunFolder, tuple[int, int]] = {}

    def should_retry(self, folder: RunFolder, fault: Fault) -> bool:
        """If not, the run is recorded as failed. Storage that keeps failing ends the whole command instead."""
        record = folder.record()
        furthest, tries = self._furthest.get(folder, (-1, 0))
        tries = 1 if record.step > furthest else tries + 1
        self._furthest[folder] = max(furthest, record.step), tries
        if fault.kind != "run" and tries < _TRIES:
            return True
        if fault.kind == "storage" or record.status != "interrupted":
            raise halt(fault.cause)
        folder.end("failed", fault.cause, retry=True)
        return False
