"""A real Slurm on two test hosts that share a home, as a university's nodes do."""

import os

from cluster.hosts import CHECKOUT, HOME, until

NAMES = ["node1", "node2"]
_CONFIG = f"""
ClusterName=test
SlurmctldHost=node1(10.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=cred_expire=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
StateSaveLocation=/tmp/slurm-state
SlurmdSpoolDir=/tmp/slurm-spool
NodeName=node[1-2] NodeAddr=10.0.0.[1-2] CPUs={os.cpu_count()} RealMemory=64000
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self, network):
        self.nodes = [network.add(name, views=[CHECKOUT], shared_home=True) for name in NAMES]
        self.login = self.nodes[0]
        self.home = self.login.home
        self.login.write("slurm.conf", _CONFIG)
        # Nothing here uses cgroups, and the hosts have none, but slurmd must be told which kind it lacks.
        self.login.write("cgroup.conf", "CgroupPlugin=cgroup/v1")
        self.login.run("head -c 128 /dev/urandom >munge.key")
        self.login.use_checkout()
        self.login.export(
            {"SLURM_CONF": f"{HOME}/slurm.conf", "PUPILTUNE_CACHE": f"{HOME}/scratch/pupiltune-cache"}
        )
        for node in self.nodes:
            node.run(
                f"mkdir /run/munge /tmp/slurm-spool; install -m 600 {HOME}/munge.key /run/munge/key; "
                "munged --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed",
                root=True,
            )
        self.login.serve("slurmctld.log", "slurmctld", "-D", "-f", f"{HOME}/slurm.conf", root=True)
        for node in self.nodes:
            node.serve("slurmd.log", "slurmd", "-D", "-f", f"{HOME}/slurm.conf", root=True)
        until(lambda: self.login.run("sinfo -h -o '%D %T'", check=False) == "2 idle\n", "Slurm is up")

    def submit(self, options, words):
        """With the committed script. These nodes have no GPU."""
        script = CHECKOUT / "slurm/study.sbatch"
        return self.login.run(f"sbatch --parsable --gres=none {options} {script} {words}").strip()

    def job(self, number):
        fields = self.login.run(f"scontrol --oneliner show job {number}").split()
        return dict(field.split("=", 1) for field in fields if "=" in field)

    def log(self, number):
        return (self.home / f"slurm-{number}.out").read_text()

    def end_of(self, number):
        until(
            lambda: self.job(number)["JobState"] in ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"),
            "the job ends",
        )
        return self.job(number)
