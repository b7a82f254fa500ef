#!/usr/bin/env bash
# Runs any optreward command on a Ray cluster made of this job's nodes:
#
#   sbatch --nodes=8 --cpus-per-task=64 slurm.sh search hungry-thirsty
#
# Activate the environment that holds optreward first. The run goes to runs/slurm-JOB unless you
# give --out. It resumes there when the job is pre-empted, loses a node or reaches its time limit.
# In a job array, %a in any argument stands for the task's index.
#
# Do not add --no-kill: a job that lost its first node would then idle on, and not be requeued.
#
#SBATCH --job-name=optreward
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "usage: sbatch [OPTIONS] slurm.sh COMMAND [ARGUMENTS]" >&2
  exit 2
fi
job=$SLURM_JOB_ID
if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then # One task's own id is that of the whole array.
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  set -- "${@//%a/$SLURM_ARRAY_TASK_ID}"
fi
[[ " $* " == *" --out"[\ =]* ]] || set -- "$@" --out "runs/slurm-$job"

step="" driver="" out_of_time=0
scratch=$(mktemp -d /tmp/ray-XXXXXX) # A short path, as Ray puts sockets in it.
# shellcheck disable=SC2317 # called by the traps
stop() { if [[ -n $driver ]]; then kill "$driver" 2>/dev/null || true; else exit 143; fi; }
# shellcheck disable=SC2317
finish() { # Never `ray stop`, which also ends other people's Ray on the node.
  local status=$?
  trap '' TERM USR1
  kill "$step" 2>/dev/null || true
  wait
  timeout 20 srun --overlap --ntasks-per-node=1 rm -rf "$scratch" 2>/dev/null || rm -rf "$scratch"
  if ((out_of_time && status)); then scontrol requeue "$job"; fi
}
trap finish EXIT
trap 'out_of_time=1; stop' USR1
trap stop TERM # Pre-empted, and SLURM requeues it; or cancelled.

head=$SLURMD_NODENAME
address=$(scontrol show node "$head" | grep -o 'NodeAddr=[^ ]*')
# Jobs may share a node, so each draws its ports by lot, from below those that the system deals out.
found=$(
  python3 - "${address#*=}" <<'END'
import importlib.util, random, socket, sys

ip = socket.gethostbyname(sys.argv[1])
for port in random.sample(range(20_000, 30_000, 2), 100):
    try:
        with socket.create_server(("", port)), socket.create_server(("", port + 1)):
            break
    except OSError:
        pass
# With grpcio, a head also starts a client server, by default on port 10001.
print(ip, port, f"--ray-client-server-port={port + 1}" if importlib.util.find_spec("grpc") else "")
END
)
read -r ip port client <<<"$found"
port=${OPTREWARD_PORT:-$port}

RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN
export OPTREWARD_CACHE=${OPTREWARD_CACHE:-/tmp/optreward-$UID} # Each node compiles for itself.
# With this file in its home, the head does not query cloud metadata addresses.
echo '{}' >"$scratch/ray_bootstrap_config.yaml"

# shellcheck disable=SC2317 # called on each node
node() {
  local head=$1 ip=$2 port=$3 scratch=$4 client=$5
  set -euo pipefail
  [[ -d $scratch ]] || mkdir -m 700 "$scratch"
  [[ -O $scratch ]] || { echo "$scratch on $SLURMD_NODENAME belongs to another user." >&2 && exit 1; }
  # Trainers get these variables back, in place of Ray's.
  local saved=$scratch/environment-$SLURM_NODEID
  env -0 -u RAY_AUTH_TOKEN >"$saved"
  export OPTREWARD_USER_ENVIRONMENT=$saved RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
  # It offers all that the job has there, which with --exclusive is more than --cpus-per-task.
  # Left to itself, Ray would count the whole node.
  local start=(ray start --block --object-store-memory=1000000000
    --num-cpus="$SLURM_CPUS_ON_NODE" --num-gpus="${SLURM_GPUS_ON_NODE:-0}"
    --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0)
  if [[ $SLURMD_NODENAME == "$head" ]]; then
    export PYTHONUSERBASE=${PYTHONUSERBASE:-$HOME/.local}
    HOME=$scratch "${start[@]}" --head \
      --node-ip-address="$ip" --port="$port" ${client:+"$client"} --temp-dir="$scratch" \
      --include-dashboard=false || touch "$scratch/failed"
  else # These join the run as they come up.
    until (: <>"/dev/tcp/$ip/$port") 2>/dev/null; do sleep 1; done
    exec "${start[@]}" --address="$ip:$port"
  fi
}

# One step spans all the nodes, since a step on fewer would be refused the job's total of --gpus.
unset SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK
srun --whole --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 \
  --kill-on-bad-exit=0 --wait=0 bash -c "$(declare -f node); node \"\$@\"" node \
  "$head" "$ip" "$port" "$scratch" "$client" >&2 &
step=$!
until [[ -e $scratch/ray_current_cluster ]]; do # The last thing that the head writes as it starts.
  if [[ -e $scratch/failed ]] || ! kill -0 "$step" 2>/dev/null || ((SECONDS > 300)); then
    echo "The head of the Ray cluster did not start at $ip:$port." >&2
    exit 1
  fi
  sleep 0.5
done

export RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 OPTREWARD_FIXED_CLUSTER=1
optreward "$@" --ray "$ip:$port" &
driver=$!
while kill -0 "$driver" 2>/dev/null; do # A signal cuts `wait` short.
  wait "$driver" || true
done
wait "$driver"
