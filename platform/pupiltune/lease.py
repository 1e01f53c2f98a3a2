"""Who works in a folder: a file that its driver keeps renewing, and that its workers watch.

File locks do not exist in a bucket and cannot be trusted on NFS. This needs only whole-file writes, and no shared clock.
"""

import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from pupiltune.console import say
from pupiltune_spaces.errors import InputError, StorageError, TrainingError
from pupiltune_spaces.places import Place
from pupiltune_trainables.run_folder import Record, read_record

RENEWAL_SECONDS, SILENCE_SECONDS, _WATCH_SECONDS = 3.0, 15.0, 1.0


class Holder(Record):
    token: str
    host: str
    machine: str
    """Processes with the same value see each other's ids."""
    pid: int
    started: float
    """In seconds since the machine's start, which no change of its clock moves."""
    folder: str
    slurm_job: str | None
    slurm_restarts: int
    renewed: float = 0.0
    stopping: bool = False
    dashboard: str | None = None

    @classmethod
    def this_process(cls, folder: Place) -> Self:
        return cls(
            token=uuid.uuid4().hex,
            host=socket.gethostname(),
            machine=_machine(),
            pid=os.getpid(),
            started=_start_of(psutil.Process()),
            folder=str(folder),
            slurm_job=os.environ.get("SLURM_JOB_ID"),
            slurm_restarts=int(os.environ.get("SLURM_RESTART_COUNT", 0)),
        )

    def lives(self) -> bool | None:
        """None if it runs where this process cannot look."""
        if self.machine != _machine():
            return None
        try:
            process = psutil.Process(self.pid)
            return process.status() != psutil.STATUS_ZOMBIE and abs(_start_of(process) - self.started) < 2
        except psutil.NoSuchProcess:
            return False

    @property
    def seems_active(self) -> bool:
        """For showing only: it trusts the holder's clock."""
        return self.lives() is not False and time.time() - self.renewed < 2 * SILENCE_SECONDS


def _machine() -> str:
    boot, processes = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    return f"{boot.read_text().strip()} {processes.readlink()}" if boot.exists() else socket.gethostname()


def _start_of(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()


def holder_of(folder: Place) -> Holder | None:
    try:
        return read_record(Holder, folder / ".lease")
    except (FileNotFoundError, InputError):
        return None


@dataclass(frozen=True)
class Pass:
    """What a worker knows of its driver's lease."""

    folder: Place
    token: str

    @contextlib.contextmanager
    def watching(self) -> Iterator[Callable[[], bool]]:
        """Yields a quick check of whether the driver wants to stop. It raises once that driver has lost the folder."""
        seen, ended = [holder_of(self.folder)], threading.Event()
        if seen[0] is None:
            raise StorageError(
                f"The node {socket.gethostname()} does not see --out {self.folder}. "
                "Name a folder that all nodes share, or an s3:// address."
            )

        def watch() -> None:
            while not ended.wait(_WATCH_SECONDS):
                with contextlib.suppress(OSError):
                    seen[0] = holder_of(self.folder)

        def should_stop() -> bool:
            if (holder := seen[0]) is None or holder.token != self.token:
                raise StorageError(f"{self.folder} is no longer this study's to write.")
            return holder.stopping

        should_stop()
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield should_stop
        finally:
            ended.set()


class Lease:
    """Taken when it is made, and renewed until the block ends."""

    def __init__(self, folder: Place) -> None:
        self._folder, self.holder = folder, Holder.this_process(folder)
        self._wake, self._ended, self._lost = threading.Event(), False, False
        self._thread = threading.Thread(target=self._renew, daemon=True)
        if (other := holder_of(folder)) and self._is_in_use(other):
            raise InputError(
                f"Another pupiltune (process {other.pid} on {other.host}) is working in {folder}. "
                "Let it end, or choose a new --out."
            )
        self._write()

    def _is_in_use(self, other: Holder) -> bool:
        own, lives = self.holder, other.lives()
        is_requeued = own.slurm_job == other.slurm_job and own.slurm_restarts > other.slurm_restarts
        if is_requeued or lives is False:
            return False
        if lives and other.folder == own.folder:
            return True
        say(f"Checking that process {other.pid} on {other.host} no longer works in {self._folder}.")
        deadline = time.monotonic() + SILENCE_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEWAL_SECONDS / 6)
            if (latest := holder_of(self._folder)) != other:
                return latest is not None
        return False

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True
        self._wake.set()
        self._thread.join()
        with contextlib.suppress(OSError):
            if self._is_held():
                (self._folder / ".lease").unlink(missing_ok=True)

    @property
    def for_workers(self) -> Pass:
        return Pass(self._folder, self.holder.token)

    def ask_workers_to_stop(self) -> None:
        self.holder.stopping = True
        self._wake.set()

    def check(self) -> None:
        """Of two drivers that start at the same moment, or after one was suspended, one ends here."""
        if self._lost:
            raise TrainingError(f"Another pupiltune has taken over {self._folder}, so this one has stopped.")

    def _is_held(self) -> bool:
        holder = holder_of(self._folder)
        return holder is None or holder.token == self.holder.token

    def _write(self) -> None:
        self.holder.renewed = time.time()
        self.holder.write(self._folder / ".lease")

    def _renew(self) -> None:
        pause = RENEWAL_SECONDS / 6
        while not self._lost:
            self._wake.wait(pause)
            self._wake.clear()
            if self._ended:
                return
            with contextlib.suppress(OSError):  # the study's own writes will tell of a full disk
                self._lost = not self._is_held()
                if not self._lost:
                    self._write()
            pause = RENEWAL_SECONDS
