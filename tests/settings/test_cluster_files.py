"""The files for `ray up`, as Ray reads them: with its own defaults filled in."""

import json
import re
import tomllib
from pathlib import Path

import pytest
import requests
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

ROOT = Path(__file__).parents[2]
ACCESS = yaml.safe_load((ROOT / "cluster/aws-access.yaml").read_text())


def as_ray_reads(name):
    return prepare_config(yaml.safe_load((ROOT / name).read_text()))


@pytest.fixture(params=["cluster.yaml", "cluster-local.yaml"])
def config(request):
    return as_ray_reads(request.param)


def test_it_passes_rays_schema(config):
    validate_config(config)
    config["auth_mode"] = "password"
    with pytest.raises(Exception, match="password"):
        validate_config(config)


def test_it_needs_a_token_and_reports_nothing(config):
    (start,) = [command for command in config["head_start_ray_commands"] if "ray start" in command]
    assert config["auth_mode"] == "token"
    assert {"--disable-usage-stats", "--dashboard-host=127.0.0.1"} <= set(start.split())
    with pytest.raises(requests.exceptions.MissingSchema):
        requests.Request("POST", re.search(r"RAY_USAGE_STATS_REPORT_URL=(\S+)", start)[1]).prepare()


def test_it_ships_what_the_wheel_is_built_from_and_no_more(config):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    roots = {
        Path(name).parts[0] for name in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    }
    wanted = roots | {"pyproject.toml", project["project"]["readme"], "constraints.txt", "cluster"}
    assert config["file_mounts"] == {f"~/.pupiltune/source/{name}": name for name in wanted}


def test_every_install_keeps_to_the_tested_versions(config):
    tested = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    for node in ("head", "worker"):
        assert "bash ~/.pupiltune/source/cluster/install.sh" in config[f"{node}_setup_commands"]
    lines = (ROOT / "cluster/install.sh").read_text().splitlines()
    lines += config["head_setup_commands"] + config["worker_setup_commands"]
    installs = [line for line in lines if re.search(r'pip"? install', line)]
    assert installs and all(re.search(r"--constraint \S*constraints.txt", line) for line in installs)
    for name, version in re.findall(r"([\w.-]+)==(\S+)", " ".join(installs)):
        assert tested.get(name, version) == version


def test_on_aws_trials_run_on_spot_gpus_that_come_and_go():
    config = as_ray_reads("cluster.yaml")
    types = config["available_node_types"]
    head = types.pop(config["head_node_type"])
    assert head["resources"] == {"CPU": 0} and "InstanceMarketOptions" not in head["node_config"]
    assert types and config["provider"]["cache_stopped_nodes"] is False
    for worker in types.values():
        assert worker["node_config"]["InstanceMarketOptions"] == {"MarketType": "spot"}
        assert worker["min_workers"] == 0 < worker["max_workers"] <= config["max_workers"]
        assert worker["resources"]["CPU"] and worker["resources"]["GPU"]


def of_type(kind):
    return [entry["Properties"] for entry in ACCESS["Resources"].values() if entry["Type"] == kind]


def test_on_aws_every_machine_has_the_stacks_role_and_group_rather_than_rays():
    config = as_ray_reads("cluster.yaml")
    names = [profile["InstanceProfileName"]["Fn::Sub"] for profile in of_type("AWS::IAM::InstanceProfile")]
    profiles = {name.replace("${AWS::StackName}", config["cluster_name"]) for name in names}
    machines = [entry["node_config"] for entry in config["available_node_types"].values()]
    assert {machine["IamInstanceProfile"]["Name"] for machine in machines} == profiles
    # No group has this id, so an unedited file launches nothing.
    assert all(machine["SecurityGroupIds"] == ["sg-EDIT"] for machine in machines)


def test_on_aws_only_ssh_is_open_and_only_to_a_narrow_range():
    (group,) = of_type("AWS::EC2::SecurityGroup")
    (within,) = of_type("AWS::EC2::SecurityGroupIngress")
    ssh = {"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": {"Ref": "SshRange"}}
    assert group["SecurityGroupIngress"] == [ssh]
    assert within["SourceSecurityGroupId"] == within["GroupId"]
    parameter = ACCESS["Parameters"]["SshRange"]
    ranges = ["203.0.113.7/32", "198.51.0.0/16", "0.0.0.0/0", "128.0.0.0/1", "10.0.0.0/8"]
    assert [text for text in ranges if re.fullmatch(parameter["AllowedPattern"], text)] == ranges[:2]
    assert "Default" not in parameter


def test_on_aws_the_roles_reach_one_bucket_and_the_clusters_own_machines():
    roles = of_type("AWS::IAM::Role")
    assert all(role["ManagedPolicyArns"] == [{"Ref": "BucketAccess"}] for role in roles)
    assert "Policies" not in ACCESS["Resources"]["WorkerRole"]["Properties"]
    policies = of_type("AWS::IAM::ManagedPolicy") + [p for role in roles for p in role.get("Policies", [])]
    for statement in (entry for policy in policies for entry in policy["PolicyDocument"]["Statement"]):
        for action in statement["Action"]:
            assert "*" not in action
            assert statement["Resource"] != "*" or action.startswith("ec2:Describe")
            if action.startswith("s3:"):
                assert re.search(r":::\$\{Bucket\}(/\*)?$", statement["Resource"]["Fn::Sub"])
            if action == "ec2:TerminateInstances":
                assert "aws:ResourceTag/ray-cluster-name" in json.dumps(statement["Condition"])
