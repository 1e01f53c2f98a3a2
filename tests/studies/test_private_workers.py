"""One search on two workers, run as a user runs it and watched from outside."""

import contextlib
import ipaddress
import os
import socket
import subprocess
import time
from dataclasses import dataclass, field

import psutil
import pyarrow.parquet as pq
import pytest

from tiny import TINY, command

pytestmark = pytest.mark.slow
SEARCH = {
    "search": {"space": {"optimizer.lr": [0.1, 1e-9, 0.11]}, "trials": 2, "top": 1, "baseline": None},
    "search.first": [{"optimizer.lr": 1e-9}],
    "study.seeds": 1,
    "train.workers": 2,
    "train.steps": 80,
}


@dataclass
class Watched:
    addresses: set = field(default_factory=set)
    processes: set = field(default_factory=set)
    web_requests: list = field(default_factory=list)
    output: str = ""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def watched(videos, folder):
    seen = Watched()
    (folder / "home").mkdir()
    (folder / "study.yaml").write_text("optimizer: {lr: 0.1}\n")
    # Every web request is sent to this socket, so a probe would be seen, and would reach nothing.
    with socket.create_server(("127.0.0.1", 0)) as proxy, (folder / "log").open("w+") as log:
        proxy.settimeout(0.5)
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        proxies = {"http_proxy": url, "https_proxy": url, "no_proxy": "127.0.0.1,localhost"}
        environment = os.environ | proxies | {name.upper(): value for name, value in proxies.items()}
        words = command(
            "search", folder / "study.yaml", "--data", videos, "--out", folder / "out", values=TINY | SEARCH
        )
        search = psutil.Popen(
            words, stdout=log, stderr=subprocess.STDOUT, env=environment | {"HOME": str(folder / "home")}
        )
        deadline = time.monotonic() + 900
        while search.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError), proxy.accept()[0] as caller:
                seen.web_requests.append(caller.recv(200))
            with contextlib.suppress(psutil.NoSuchProcess):
                seen.processes |= {search, *search.children(recursive=True)}
            pids = {process.pid for process in seen.processes}
            ends = [
                end
                for link in psutil.net_connections()
                if link.pid in pids
                for end in (link.laddr, link.raddr)
            ]
            seen.addresses |= {end.ip for end in ends if end}
        log.seek(0)
        seen.output = log.read()
    assert search.poll() == 0, seen.output
    return seen


def test_a_pruned_trial_frees_its_workers_for_the_next_run(watched, folder):
    trials = pq.read_table(folder / "out/trials.parquet").to_pylist()
    assert [(trial["status"], trial["devices"]) for trial in trials] == [
        ("complete", 2),
        ("pruned", 2),
        ("complete", 2),
    ]
    tested = pq.read_table(folder / "out/scores.parquet", filters=[("split", "=", "test")])
    assert len(set(tested["image"].to_pylist())) * 4 == len(tested) == 32


def test_only_loopback_is_used(watched):
    addresses = [ipaddress.ip_address(address.removeprefix("::ffff:")) for address in watched.addresses]
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []
    assert watched.web_requests == []


def test_nothing_of_ray_is_left_or_shown(watched, folder):
    _, alive = psutil.wait_procs(watched.processes, timeout=20)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert not list((folder / "home").glob("*ray*"))
    assert [line[:16] for line in watched.output.splitlines() if "ray" in line.lower()] == [
        "Ray's dashboard:"
    ]
