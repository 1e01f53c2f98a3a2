"""A small process that outlives the driver, and then removes what is left of its private Ray.

Left alone, Ray's agents take over a minute to notice that the driver was killed.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator

import psutil

_MARK = "PUPILTUNE_PRIVATE_RAY"


def marked(folder: str) -> dict[str, str]:
    """The environment for processes that are to be removed. Ray's process titles would otherwise overwrite it."""
    return {_MARK: folder, "SPT_NOENV": "1"}


@contextlib.contextmanager
def standing_by(folder: str) -> Iterator[None]:
    """When the block or this process ends, kills the processes marked with `folder`, and deletes it."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, folder], stdin=subprocess.PIPE, start_new_session=True
    ):
        yield


def kill_marked(folder: str) -> None:
    while found := [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(_MARK) == folder and process.pid != os.getpid()
    ]:
        for process in found:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.read()
    kill_marked(sys.argv[1])
    shutil.rmtree(sys.argv[1], ignore_errors=True)
