#!/usr/bin/env bash
# Runs a pupiltune command until it ends, through as many time limits as that takes. See docs/slurm.md.
#
#   sbatch slurm/study.sbatch search mean-teacher --data frames --out runs/search
#
# Options given to sbatch override these.
#SBATCH --job-name=pupiltune
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:1
#SBATCH --mem=32G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# This node's address as another node sees it. Its own name may map to 127.0.1.1.
address_towards() {
  ip route get "$(getent ahostsv4 "$1" | awk '{print $1; exit}')" | grep -oP 'src \K\S+'
}

# Usage: ray_node ANOTHER_NODE [OPTION ...]
# shellcheck disable=SC2329 # srun calls it
ray_node() {
  exec ray start --block --num-cpus="$SLURM_CPUS_PER_TASK" --node-ip-address="$(address_towards "$1")" "${@:2}"
}

# Slurm ends these steps with the job.
start_ray_on_every_node() {
  local nodes port=$((20000 + SLURM_JOB_ID % 10000))
  local step=(srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --output=slurm-%j-ray.out --open-mode=append)
  mapfile -t nodes < <(scontrol show hostnames)
  RAY_ADDRESS=$(address_towards "${nodes[1]}"):$port
  export RAY_ADDRESS RAY_AUTH_MODE=token
  export -f address_towards ray_node
  ray get-auth-token --generate >/dev/null

  # Ray's head asks the clouds' metadata addresses where it runs unless this file is in its home, so it gets a home
  # of its own. It also sends one report with usage statistics off, unless the report's URL is not one.
  ray_home=$(mktemp -d)
  trap 'rm -r "$ray_home"' EXIT
  echo '{}' >"$ray_home/ray_bootstrap_config.yaml"
  find -H "$HOME" -mindepth 1 -maxdepth 1 -name '.*' -exec ln -s -t "$ray_home" {} +
  "${step[@]}" --nodes=1 --ntasks=1 --nodelist="${nodes[0]}" env HOME="$ray_home" RAY_USAGE_STATS_REPORT_URL=off \
    bash -c 'ray_node "$@"' - "${nodes[1]}" --head --port=$port --dashboard-host=127.0.0.1 --disable-usage-stats &
  timeout 300 bash -c "until (: </dev/tcp/${RAY_ADDRESS/://}); do sleep 1; done" 2>/dev/null

  local others=$((${#nodes[@]} - 1))
  "${step[@]}" --nodes=$others --ntasks=$others --exclude="${nodes[0]}" \
    bash -c 'ray_node "$@"' - "${nodes[0]}" --address="$RAY_ADDRESS" &
  timeout 300 python -c "
import time, ray
ray.init(logging_level='ERROR')
while sum(node['Alive'] for node in ray.nodes()) < ${#nodes[@]}:
    time.sleep(1)"
}

if ((SLURM_JOB_NUM_NODES > 1)); then
  start_ray_on_every_node
else
  unset RAY_ADDRESS # pupiltune starts a Ray of its own, within the allocation
fi

pupiltune "$@" &
driver=$!
# USR1 warns of the time limit. TERM is scancel or preemption, where Slurm decides whether the job comes back.
out_of_time=false
trap 'out_of_time=true; kill -TERM $driver || true' USR1
trap 'kill -TERM $driver || true' TERM

# A signal ends `wait` early, while the driver is still writing its checkpoints.
while kill -0 $driver 2>/dev/null; do wait $driver || true; done
status=0
wait $driver || status=$?

if $out_of_time && ((status != 0)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
