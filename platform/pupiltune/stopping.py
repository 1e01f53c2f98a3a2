"""Ctrl-C and SIGTERM: the runs get a few seconds to leave a checkpoint."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from pupiltune.console import say

if TYPE_CHECKING:
    from pupiltune.lease import Lease

# Slurm and Kubernetes kill 30 s after their SIGTERM.
_GRACE_SECONDS: dict[int, float] = {signal.SIGINT: 5.0, signal.SIGTERM: 20.0}


class Terminated(KeyboardInterrupt):
    """The process got SIGTERM."""


def interrupt(number: int, frame: FrameType | None = None) -> NoReturn:
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt


@contextmanager
def stopping_gently(lease: "Lease") -> Iterator[None]:
    """A signal asks the workers to stop, and is raised when the block ends, at a second Ctrl-C, or when time is up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    timer = threading.Timer(0, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))

    def handle(number: int, frame: FrameType | None) -> None:
        if not caught:
            caught.append(number)
            lease.ask_workers_to_stop()
            timer.interval = _GRACE_SECONDS[number]
            timer.start()
            # The main thread may have been interrupted in the middle of printing.
            threading.Thread(target=say, args=["Stopping: saving checkpoints."], daemon=True).start()
        elif number == signal.SIGINT:
            interrupt(caught[0])

    earlier = {number: signal.signal(number, handle) for number in _GRACE_SECONDS}
    try:
        yield
    except Exception:
        if not caught:
            raise
    finally:
        timer.cancel()
        for number, handler in earlier.items():
            signal.signal(number, handler)
    if caught:
        interrupt(caught[0])
