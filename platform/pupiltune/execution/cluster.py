"""The Ray that a command runs on: a private one on this machine, or the user's cluster."""

import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from pupiltune.console import say
from pupiltune.execution.layout import Layout, lay_out, local_layout
from pupiltune_spaces.config import TrainSettings
from pupiltune_spaces.errors import InputError

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_PRINT_ALL_TRIAL_ERRORS": "0",
    # A study resumes from its own folder, and Tune's snapshots grow with every trial.
    "TUNE_GLOBAL_CHECKPOINT_S": str(10**9),
    # The dispatcher limits the trials. With Tune's limit of one, an autoscaler would add one node at a time.
    "TUNE_MAX_PENDING_TRIALS_PG": str(10**6),
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": str(10**9),
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": str(10**9),
}


def ray_scratch() -> tempfile.TemporaryDirectory[str]:
    """For the files that Tune and Train insist on writing. It lies among Ray's own, and goes with them."""
    from ray._private.worker import global_worker

    return tempfile.TemporaryDirectory(
        dir=global_worker.node.get_session_dir_path(), ignore_cleanup_errors=True
    )


class Cluster(ExitStack):
    """Ray starts only when a run needs it, and stops when the block ends."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address = address or os.environ.get("RAY_ADDRESS")
        self.is_started = False
        self.token_file: Path | None = None
        self.is_private = not self._address and not (
            "ray" in sys.modules and sys.modules["ray"].is_initialized()
        )

    def layout(self, train: TrainSettings) -> Layout:
        if self.is_private:
            return local_layout(train)
        self.start()
        from pupiltune.execution.capacity import possible_nodes

        return lay_out(train, possible_nodes(), "the cluster")

    def start(self, *, dashboard: bool = False) -> None:
        """Ray Train asks the dashboard whether a lost trial's workers can be freed. It takes seconds to start."""
        if self.is_started:
            return
        self.is_started = True
        self.enter_context(mock.patch.dict(os.environ, _SETTINGS))
        import ray

        if ray.is_initialized():
            return
        on_sigterm = signal.getsignal(signal.SIGTERM)  # which Ray replaces with its own
        if self.is_private:
            from pupiltune.execution.private_ray import private_ray

            self.token_file = self.enter_context(private_ray(dashboard=dashboard))
        else:
            self._join(str(self._address))
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)

    @property
    def dashboard_url(self) -> str | None:
        from ray._private.worker import get_dashboard_url

        return f"http://{address}" if (address := get_dashboard_url()) else None

    def _join(self, address: str) -> None:
        import ray

        if "://" in address:
            raise InputError(
                f"--address {address} cannot be used: pupiltune must run on one of the cluster's nodes. "
                "Start it there, or through `ray job submit`, with --address auto."
            )
        say(f"Running on the Ray cluster at {address}")
        self.callback(ray.shutdown)
        try:
            # Ray itself would go on knocking at a closed port for many minutes.
            if (place := urlsplit(f"//{address}")).port:
                socket.create_connection((place.hostname, place.port), timeout=10).close()
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--address {address} reaches no Ray cluster ({error}). Give its head's host:port."
            ) from None
