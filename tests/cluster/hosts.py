"""Test hosts on one machine. Each has its own processes, disk and network, and no route beyond the others."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

CHECKOUT = Path(__file__).parents[2]
USER, UID, HOME = "lab", 1500, "/home/lab"
OFFLINE = {"AWS_EC2_METADATA_DISABLED": "true", "HF_HUB_OFFLINE": "1"}
_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"} | OFFLINE
_SOURCE_ROOTS = ["search_spaces", "analysis", "trainables", "platform"]
_NAMESPACES = ["--net", "--pid", "--mount", "--uts", "--ipc"]


def until(condition, what, *, every=1, seconds=900):
    """The limit only keeps a broken test from hanging."""
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, f"gave up waiting until {what}"
        time.sleep(every)
    return found


class Host:
    def __init__(self, name, address, disk, home, names, views):
        self.name, self.address, self.disk, self.home = name, address, disk, home
        etc = {
            "passwd": f"root:*:0:0::/root:/bin/bash\nsshd:*:100:100::/run/sshd:/bin/false\n"
            f"{USER}:*:{UID}:{UID}::{HOME}:/bin/bash\n",
            "group": f"root:x:0:\ntty:x:5:\n{USER}:x:{UID}:\n",
            "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
            # Debian and Ubuntu map a machine's own name to this address.
            "hosts": f"127.0.0.1 localhost\n127.0.1.1 {name}\n"
            + "".join(f"{other} {called}\n" for called, other in names.items() if called != name),
        }
        (disk / "etc").mkdir(parents=True)
        for file, text in etc.items():
            (disk / "etc" / file).write_text(text)
        home.mkdir(parents=True, exist_ok=True)
        os.chown(home, UID, UID)
        # The host dies with the tests, however they end.
        contained = ["setpriv", "--pdeathsig=KILL", "unshare", *_NAMESPACES, "--mount-proc", "--kill-child"]
        self._boot = psutil.Popen(
            [*contained, "bash", Path(__file__).with_name("boot.sh"), name, disk, home, *views],
            stdout=subprocess.PIPE,
            env=_ENVIRONMENT,
        )
        assert self._boot.stdout.readline() == b"up\n"
        self.pid = self._boot.children()[0].pid

    def _entering(self, script, root):
        enter = ["nsenter", f"--target={self.pid}", *_NAMESPACES]
        if root:
            return [*enter, "bash", "-ec", script]
        user = [f"--setuid={UID}", f"--setgid={UID}", "env", f"HOME={HOME}", f"USER={USER}"]
        return [*enter, *user, "bash", "--login", "-ec", f"cd; {script}"]

    def run(self, script, *, root=False, check=True):
        """Runs shell commands as the user, from their home. Returns what they print."""
        done = subprocess.run(
            self._entering(script, root),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=_ENVIRONMENT,
            timeout=900,
        )
        assert not (check and done.returncode), f"{self.name}: {script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def serve(self, log, *words, root=False):
        self.run(f"setsid {shlex.join(map(str, words))} >/tmp/{log} 2>&1 &", root=root)

    def write(self, path, text):
        """Writes a file of the user's."""
        self.run(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}")

    def receive(self, folder, path):
        """Copies a folder of this machine's to a path in the user's home."""
        shutil.copytree(folder, self.home / path)
        subprocess.run(["chown", "-R", f"{UID}:{UID}", self.home / Path(path).parts[0]], check=True)

    def export(self, variables):
        """Adds to the user's login profile."""
        lines = "".join(f"export {name}={shlex.quote(str(value))}\n" for name, value in variables.items())
        self.run(f"printf %s {shlex.quote(lines)} >>.profile")

    def use_checkout(self):
        """For a host that has the checkout in view: pupiltune runs from there, and finds modules in the home."""
        sources = [HOME, *(str(CHECKOUT / root) for root in _SOURCE_ROOTS)]
        self.export(OFFLINE | {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin", "PYTHONPATH": ":".join(sources)})

    def processes(self):
        """The user's, as command lines."""
        return self.run(f"ps -ww --user {USER} -o args=", root=True, check=False).splitlines()

    def shut_down(self):
        """The kernel ends every process of a namespace with its first."""
        os.kill(self.pid, signal.SIGKILL)
        self._boot.communicate()


class Network(ExitStack):
    """Hosts on one switch. They see this Python and its packages, and any further `views`, read-only."""

    def __init__(self, folder, names):
        super().__init__()
        self._folder = folder
        self._addresses = {name: f"10.0.0.{number}" for number, name in enumerate(names, 1)}
        self._switch = None

    def add(self, name, *, views=(), shared_home=False):
        home = self._folder / ("home" if shared_home else f"{name}-home")
        views = [sys.base_prefix, sys.prefix, *views]
        host = Host(name, self._addresses[name], self._folder / name, home, self._addresses, views)
        self.callback(host.shut_down)
        if self._switch is None:
            self._switch = host
            host.run("ip link add switch up type bridge", root=True)
        # From the switch's network, but this PID namespace, which knows the new host's number.
        cable = f"ip link add {name} up master switch type veth peer name eth0 netns {host.pid}"
        subprocess.run(["nsenter", f"--target={self._switch.pid}", "--net", *cable.split()], check=True)
        host.run(f"ip address add {host.address}/24 dev eth0; ip link set eth0 up", root=True)
        assert len(host.run("ip route", root=True).splitlines()) == 1
        return host
