# A Ray cluster on AWS. Deploy cluster/aws-access.yaml, fill in the lines marked EDIT, then run `ray up cluster.yaml` in
# this folder. See docs/cluster.md. This file has not been launched on AWS.
cluster_name: pupiltune # the same as the stack's name: the head may start and end only machines tagged with it
auth_mode: token
max_workers: 8
idle_timeout_minutes: 10

provider:
  type: aws
  region: us-east-1 # EDIT: the bucket's
  cache_stopped_nodes: false # `ray down` deletes the machines, and the disks that hold copies of the data

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # runs the study's driver, and no trials
    max_workers: 0
    node_config:
      InstanceType: m6i.xlarge
      # Keep both keys. Without them Ray opens SSH to the world, and makes a role with all of EC2 and S3.
      IamInstanceProfile: {Name: pupiltune-head}
      SecurityGroupIds: &group [sg-EDIT] # EDIT: the stack's output
      ImageId: &image ami-EDIT # EDIT: Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04)
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3, Encrypted: true, DeleteOnTermination: true}
  gpu:
    resources: {CPU: 8, GPU: 1} # as the instance type has
    min_workers: 0
    max_workers: 8
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: pupiltune-worker}
      SecurityGroupIds: *group
      ImageId: *image
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk

# Listed one by one: Ray reads every file under a mount, excluded or not, and the checkout may hold .venv, runs and data.
file_mounts:
  ~/.pupiltune/source/search_spaces: search_spaces
  ~/.pupiltune/source/analysis: analysis
  ~/.pupiltune/source/trainables: trainables
  ~/.pupiltune/source/platform: platform
  ~/.pupiltune/source/cluster: cluster
  ~/.pupiltune/source/pyproject.toml: pyproject.toml
  ~/.pupiltune/source/constraints.txt: constraints.txt
  ~/.pupiltune/source/README.md: README.md
rsync_exclude: [__pycache__]

initialization_commands:
  - cloud-init status --wait || true # it holds apt's locks at first, and exits with 2 after mere warnings
  - sudo apt-get update -qq && sudo apt-get -o DPkg::Lock::Timeout=600 install -y -qq python3-venv tmux
setup_commands:
  - bash ~/.pupiltune/source/cluster/install.sh
head_setup_commands:
  - ~/.pupiltune/venv/bin/pip install --quiet --constraint ~/.pupiltune/source/constraints.txt boto3==1.45.11 botocore==1.45.11

# Ray sends one report even with usage statistics off, unless the report's URL is not one.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n hard;
    RAY_USAGE_STATS_REPORT_URL=off
    ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n hard; ray start --address=$RAY_HEAD_IP:6379
