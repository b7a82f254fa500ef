#!/usr/bin/env bash
# Runs any optreward command on a Ray cluster made of this job's nodes:
#
#   sbatch --nodes=8 --cpus-per-task=64 searches/slurm.sh search hungry-thirsty
#
# Activate the environment that holds optreward first. The run goes to runs/slurm-JOB unless you
# give --out, and resumes there when the job is pre-empted or reaches its time limit.
#
#SBATCH --job-name=optreward
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

if (($# == 0)); then
  echo "usage: sbatch [OPTIONS] slurm.sh COMMAND [ARGUMENTS]" >&2
  exit 2
fi
[[ " $* " == *" --out"[\ =]* ]] || set -- "$@" --out "runs/slurm-$SLURM_JOB_ID"

head=$SLURMD_NODENAME
ip=$(python3 -c 'import socket, sys; print(socket.gethostbyname(sys.argv[1]))' "$head")
port=${OPTREWARD_PORT:-$((20000 + SLURM_JOB_ID % 10000))} # Jobs may share a node.
cores=${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}         # Ray would count the whole node's.

RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
export OPTREWARD_CACHE=${OPTREWARD_CACHE:-/tmp/optreward-$UID} # Each node compiles for itself.
export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}

# A short path, as Ray puts sockets in it. With this file in its home, the head does not query
# cloud metadata addresses.
scratch=$(mktemp -d /tmp/ray-XXXXXX)
echo '{}' >"$scratch/ray_bootstrap_config.yaml"

steps=()
# shellcheck disable=SC2317 # called by the trap
finish() { # Never `ray stop`, which also ends other people's Ray on the node.
  kill "${steps[@]}" 2>/dev/null || true
  wait
  rm -rf "$scratch"
}
trap finish EXIT

step=(srun --cpus-per-task="$cores" --ntasks-per-node=1 --kill-on-bad-exit=0 --no-kill)
node=(ray start --block --num-cpus="$cores" --num-gpus=0 --object-store-memory=1000000000
  --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)

"${step[@]}" --nodes=1 --ntasks=1 --nodelist="$head" env HOME="$scratch" "${node[@]}" --head \
  --node-ip-address="$ip" --port="$port" --temp-dir="$scratch" --include-dashboard=false >&2 &
steps+=($!)
until (: <"/dev/tcp/$ip/$port") 2>/dev/null; do
  if ! kill -0 "${steps[0]}" 2>/dev/null || ((SECONDS > 300)); then
    echo "The head of the Ray cluster did not start at $ip:$port." >&2
    exit 1
  fi
  sleep 1
done
if ((others = SLURM_JOB_NUM_NODES - 1)); then # They join the run as they come up.
  "${step[@]}" --nodes="$others" --ntasks="$others" --exclude="$head" "${node[@]}" \
    --address="$ip:$port" >&2 &
  steps+=($!)
fi

optreward "$@" --ray "$ip:$port" &
driver=$!
out_of_time=0
trap 'out_of_time=1; kill "$driver"' USR1
trap 'kill "$driver"' TERM # Pre-empted, and SLURM requeues it; or cancelled.
status=0
while kill -0 "$driver" 2>/dev/null; do # A signal cuts `wait` short.
  wait "$driver" || true
done
wait "$driver" || status=$?
if ((out_of_time && status)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
