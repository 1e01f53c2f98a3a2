"""A laptop, two workstations with SSH, and an S3 server, as a user would have them before `ray up`."""

import json
import secrets
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

import yaml

from cluster.hosts import CHECKOUT, HOME, OFFLINE, USER, until
from cluster.witnessed import SOURCE

NAMES = ["laptop", "storage", "head", "worker"]
BUCKET = "study"
_VENV = ".pupiltune/venv"


class Lab:
    def __init__(self, network):
        weed = shutil.which("weed")
        assert weed, "SeaweedFS's `weed` is not on PATH. `make cluster-test` installs it."
        self.laptop = network.add("laptop", views=[CHECKOUT])
        self.storage = network.add("storage", views=[Path(weed).parent])
        self.nodes = self.head, self.worker = network.add("head"), network.add("worker")
        credentials = self._serve_s3(weed)
        self.laptop.export(credentials | {"PATH": f"{sys.prefix}/bin:/usr/bin:/bin"})
        self.laptop.run("mkdir -m 700 .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/pupiltune")
        for node in self.nodes:
            # With one CPU each, a trial on two workers needs both hosts.
            node.export(credentials | OFFLINE | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 1}'})
            self._serve_ssh(node)
            self._provide_packages(node)
        self._clone()
        until(
            lambda: "ready" in self.on_s3("s3.create_dir(bucket); print('ready')", check=False), "S3 answers"
        )

    def _serve_s3(self, weed):
        key, secret = secrets.token_hex(8), secrets.token_hex(16)
        keys = [{"accessKey": key, "secretKey": secret}]
        user = {"name": USER, "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        self.storage.write("s3.json", json.dumps({"identities": [user]}))
        self.storage.serve(
            "weed.log",
            *(weed, "server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=1024", "-volume.max=20"),
            *("-s3", "-s3.config=s3.json", f"-s3.ip.bind={self.storage.address}", "-s3.port.iceberg=0"),
        )
        return {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{self.storage.address}:8333",
        }

    def _serve_ssh(self, node):
        node.write(".ssh/authorized_keys", (self.laptop.home / ".ssh/pupiltune.pub").read_text())
        node.run("ssh-keygen -q -t ed25519 -N '' -f /run/host_key", root=True)
        node.run("/usr/sbin/sshd -f /dev/null -h /run/host_key -o PasswordAuthentication=no", root=True)

    def _provide_packages(self, node):
        """Stands in for a package index: a venv that sees the other packages, but not pupiltune's code."""
        node.run(f"{sys.executable} -m venv --without-pip {_VENV}")
        version = sysconfig.get_python_version()
        node.write(f"{_VENV}/lib/python{version}/site-packages/offline.pth", sysconfig.get_path("purelib"))
        for program in ("pip", "ray"):
            script = Path(sys.prefix, "bin", program).read_text().partition("\n")[2]
            node.write(f"{_VENV}/bin/{program}", f"#!{HOME}/{_VENV}/bin/python\n{script}")
            node.run(f"chmod +x {_VENV}/bin/{program}")
        # pip reads the second as "no isolation".
        node.export({"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"})
        node.write(f"{_VENV}/lib/python{version}/site-packages/witness.py", SOURCE)

    def _clone(self):
        """The committed files, with the lines marked EDIT filled in, beside things that must stay on the laptop."""
        self.laptop.run(f"rsync -r --exclude=.git --filter=':- .gitignore' {CHECKOUT}/ pupiltune")
        for private in (".venv/big", "runs/old", "frames/patient.png"):
            self.laptop.write(f"pupiltune/{private}", "private")
        config = yaml.safe_load((CHECKOUT / "cluster-local.yaml").read_text())
        config["provider"] |= {"head_ip": self.head.address, "worker_ips": [self.worker.address]}
        config["auth"]["ssh_user"] = USER
        self.laptop.write("pupiltune/cluster-local.yaml", yaml.safe_dump(config))

    def ray(self, verb, *words):
        return self.laptop.run(f"cd pupiltune; ray {verb} cluster-local.yaml {shlex.join(words)}")

    def submit(self, name, words):
        """As the docs say to. The laptop's connection ends at once."""
        self.ray(
            "exec", "--tmux", f"pupiltune {words} --address auto >{name}.log 2>&1; echo $? >{name}.status"
        )

    def run_as_ray_job(self, words):
        """The docs' other way: through a tunnel to Ray's dashboard."""
        self.laptop.run("cd pupiltune; ray dashboard cluster-local.yaml >/tmp/tunnel.log 2>&1 &")
        until(lambda: ":8265" in self.laptop.run("ss --listening --tcp --numeric"), "the tunnel is open")
        self.laptop.run(f"ray job submit --address http://localhost:8265 -- pupiltune {words} --address auto")
        self.laptop.run(f"pkill --uid {USER}", root=True)

    def has_ended(self, name):
        """Fails if it ended badly."""
        status = self.head.run(f"cat {name}.status", check=False)
        assert status in ("", "0\n"), self.log(name)
        return bool(status)

    def log(self, name):
        return (self.head.home / f"{name}.log").read_text()

    def download(self, folder):
        self.on_s3(
            f"os.mkdir({folder!r}); fs.copy_files(f'{{bucket}}/{folder}', {folder!r}, source_filesystem=s3)"
        )
        return self.laptop.home / folder

    def is_whole(self):
        """Whether Ray counts both hosts."""
        return "/2.0 CPU" in self.head.run(f"{_VENV}/bin/ray status")

    def on_s3(self, code, check=True):
        """Runs pyarrow, not pupiltune, on the laptop."""
        prelude = (
            f"import os; from pyarrow import fs; bucket = {BUCKET!r}\n"
            "s3 = fs.S3FileSystem(endpoint_override=os.environ['AWS_ENDPOINT_URL'], allow_bucket_creation=True)\n"
        )
        return self.laptop.run(f"python -c {shlex.quote(prelude + code)}", check=check)
