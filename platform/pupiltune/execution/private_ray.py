"""A Ray for one command on this machine. It listens on loopback alone, contacts nothing and leaves nothing."""

import logging
import os
import secrets
import signal
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import ray
from huggingface_hub import constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from pupiltune.execution import janitor
from pupiltune.execution.layout import this_machine
from pupiltune_spaces.files import cache_folder

# Ray's sockets lie below its folder, and their paths may have little more than 100 characters.
_LONGEST_FOLDER = 36


@contextmanager
def private_ray(*, dashboard: bool) -> Iterator[Path]:
    """Yields the file with the token that its dashboard asks for."""
    with ExitStack() as stack:
        is_short = len(tempfile.gettempdir()) + len("/pupiltune-12345678") <= _LONGEST_FOLDER
        home = Path(tempfile.mkdtemp(prefix="pupiltune-", dir=None if is_short else "/tmp"))
        stack.enter_context(janitor.standing_by(str(home)))
        (token_file := home / "token").write_text(token := secrets.token_hex(32))
        stack.enter_context(mock.patch.dict(os.environ, {"RAY_AUTH_TOKEN": token}))
        # Ray keeps the token that it last read, and read the other setting when it was imported.
        AuthenticationTokenLoader.instance().reset_cache()
        stack.callback(AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        stack.callback(_shut_down, home)
        machine = this_machine()
        with mock.patch.dict(os.environ, _environment(home)), _deaf_to_sigterm():
            ray.init(
                "local",
                num_cpus=machine.cpus,
                num_gpus=machine.gpus,
                include_dashboard=dashboard,
                object_store_memory=2**27,  # frames travel in the pack, not through Ray
                logging_level=logging.ERROR,
                log_to_driver=False,
                _temp_dir=str(home),
                # Its thread outlives Ray, and can crash this process as it exits.
                _system_config={"enable_open_telemetry": False},
            )
        yield token_file


def _environment(home: Path) -> dict[str, str]:
    # Without this file in its home, Ray's head asks the clouds' metadata addresses where it runs.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    (home / ".aws").symlink_to(Path.home() / ".aws")
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    return janitor.marked(str(home)) | {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "PUPILTUNE_CACHE": str(cache_folder().absolute()),
        "HF_HOME": constants.HF_HOME,
        "HF_HUB_OFFLINE": "1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


@contextmanager
def _deaf_to_sigterm() -> Iterator[None]:
    """Processes started here stay so. A scheduler signals all of a job, and workers must live to checkpoint."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _shut_down(home: Path) -> None:
    """Ray would send each of its processes a SIGTERM, and wait for it in vain."""
    kill_all = "ray._private.node.Node.kill_all_processes"
    with mock.patch(kill_all, lambda *_, **__: janitor.kill_marked(str(home))):
        ray.shutdown()
