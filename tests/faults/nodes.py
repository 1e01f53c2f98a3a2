"""A Ray cluster on loopback, whose nodes each have one CPU and a cache of their own."""

import os
import secrets
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from ray import cluster_utils
from ray._raylet import AuthenticationTokenLoader

from faults.victim import environment_for
from pupiltune.execution import janitor


class Nodes(ExitStack):
    def __init__(self, folder, count):
        super().__init__()
        self._folder, self.caches = folder, []
        home = Path(tempfile.mkdtemp())  # short enough for Ray's sockets
        (home / "ray_bootstrap_config.yaml").write_text("{}")  # or the head would ask which cloud it is on
        shared = {
            "HOME": str(home),
            "RAY_TMPDIR": str(home),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        self.enter_context(mock.patch.dict(os.environ, shared))
        self.enter_context(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
        AuthenticationTokenLoader.instance().reset_cache()
        self.callback(AuthenticationTokenLoader.instance().reset_cache)
        self.enter_context(janitor.standing_by(str(home)))
        self._environment = environment_for(folder) | janitor.marked(str(home))
        self._cluster = cluster_utils.Cluster(shutdown_at_exit=False)
        with mock.patch.dict(os.environ, self._environment):
            self._cluster.add_node(num_cpus=0, include_dashboard=True, object_store_memory=2**27)
        self.address = self._cluster.address
        for _ in range(count):
            self.add()

    def add(self):
        self.caches.append(cache := self._folder / f"cache-{len(self.caches)}")
        with mock.patch.dict(os.environ, self._environment | {"PUPILTUNE_CACHE": str(cache)}):
            self._cluster.add_node(num_cpus=1, object_store_memory=2**27)
