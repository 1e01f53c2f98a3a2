# A Ray cluster on a lab's own machines. Fill in the lines marked EDIT, then run `ray up cluster-local.yaml` in this
# folder. See docs/cluster.md.
cluster_name: pupiltune-lab
auth_mode: token

provider:
  type: local
  head_ip: head.invalid # EDIT: an IPv4 address, as are the workers'
  worker_ips: [worker.invalid] # EDIT

auth:
  ssh_user: USER # EDIT
  ssh_private_key: ~/.ssh/pupiltune # Ray copies this key to the head, so make one for this cluster alone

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

setup_commands:
  - bash ~/.pupiltune/source/cluster/install.sh

# - Ray's second autoscaler never starts the workers of a local cluster, so the first is chosen.
# - Left to guess, Ray can take the address of the head's name, which on Debian and Ubuntu is 127.0.1.1.
#   RAY_CLOUD_INSTANCE_ID is the head_ip above.
# - Ray sends one report even with usage statistics off, unless the report's URL is not one.
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n hard;
    RAY_enable_autoscaler_v2=0
    RAY_USAGE_STATS_REPORT_URL=off
    ray start --head --port=6379 --node-ip-address=$RAY_CLOUD_INSTANCE_ID --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
# `ray down` stops only the head. A worker's processes then end by themselves, except for the log monitor.
worker_start_ray_commands:
  - ray stop
  - ulimit -n hard; ray start --address=$RAY_HEAD_IP:6379 --include-log-monitor=false
