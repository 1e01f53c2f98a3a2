"""The Ray that a command runs on: a private one on this machine, or the user's cluster."""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from pupiltune.console import say
from pupiltune.execution.layout import Layout, Node, lay_out, local_layout, this_machine
from pupiltune_spaces.config import TrainSettings
from pupiltune_spaces.errors import InputError
from pupiltune_spaces.files import cache_folder

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class Cluster(ExitStack):
    """Ray starts only when a run needs it, and stops when the block ends."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self._address = address or os.environ.get("RAY_ADDRESS")
        self._started = False
        self.is_private = not self._address and not (
            "ray" in sys.modules and sys.modules["ray"].is_initialized()
        )

    def layout(self, train: TrainSettings) -> Layout:
        if self.is_private:
            return local_layout(train)
        import ray

        self.start()
        resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return lay_out(
            train, [Node(int(has.get("CPU", 0)), int(has.get("GPU", 0))) for has in resources], "the cluster"
        )

    def start(self, *, dashboard: bool = False) -> None:
        """Ray Train asks the dashboard whether a lost trial's workers can be freed. It takes seconds to start."""
        if self._started:
            return
        self._started = True
        self.enter_context(mock.patch.dict(os.environ, _QUIET))
        import ray

        if ray.is_initialized():
            return
        if self.is_private:
            self._start_private(dashboard)
            return
        say(f"Running on the Ray cluster at {self._address}")
        self.callback(ray.shutdown)
        try:
            # Ray itself would go on knocking at a closed port for many minutes.
            if (place := urlsplit(f"//{self._address}".replace("ray://", ""))).port:
                socket.create_connection((place.hostname, place.port), timeout=10).close()
            ray.init(self._address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--address {self._address} reaches no Ray cluster ({error}). Give its head's host:port."
            ) from None

    def _start_private(self, dashboard: bool) -> None:
        """Listens on loopback alone, and contacts nothing."""
        import ray
        from huggingface_hub import constants
        from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

        # A token for this one cluster, kept out of the user's home. Ray caches the one that it last read.
        self.enter_context(mock.patch.dict(os.environ, {"RAY_AUTH_TOKEN": secrets.token_hex(32)}))
        AuthenticationTokenLoader.instance().reset_cache()
        self.callback(AuthenticationTokenLoader.instance().reset_cache)
        self.callback(ray.shutdown)
        loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
        home = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="pupiltune-")))
        # Without this file in its home, Ray's head asks the clouds' metadata addresses where it runs.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        for_ray = {
            "HOME": str(home),
            "PYTHONUSERBASE": site.getuserbase(),
            "PUPILTUNE_CACHE": str(cache_folder()),
            "HF_HOME": constants.HF_HOME,
            "HF_HUB_OFFLINE": "1",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "GLOO_SOCKET_IFNAME": loopback,
            "NCCL_SOCKET_IFNAME": loopback,
        }
        # Ray read that variable when this process imported it.
        self.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        machine = this_machine()
        with mock.patch.dict(os.environ, for_ray):
            ray.init(
                "local",
                num_cpus=machine.cpus,
                num_gpus=machine.gpus,
                include_dashboard=dashboard,
                object_store_memory=2**27,  # frames travel in the pack, not through Ray
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
