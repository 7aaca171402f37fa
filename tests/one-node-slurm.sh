#!/usr/bin/env bash
# Run a command beside a one-node Slurm on loopback, with the partitions "fast" and "slow".
# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
set -euo pipefail

state=$(mktemp -d)
chmod 755 "$state"
daemons=()
stop() {
    scancel --me --quiet || true
    kill "${daemons[@]}" || true
    wait
    rm -rf "$state"
}
trap stop EXIT

export SLURM_CONF="$state/slurm.conf"
node=$(hostname --short)
mkdir "$state/controller" "$state/node"
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=root
AuthInfo=socket=$state/munge.socket
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=$(nproc)
PartitionName=fast Nodes=ALL Default=YES
PartitionName=slow Nodes=ALL
CONF

await() {
    for _ in $(seq 100); do
        "$@" && return
        sleep 0.3
    done
    cat "$state"/*.log
    return 1
}
idle() { [ "$(sinfo --noheader --format=%T)" = idle ]; }

mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --socket "$state/munge.socket" --key-file "$state/munge.key" \
    --pid-file "$state/munged.pid" --seed-file "$state/munged.seed" 2> "$state/munged.log" &
daemons+=($!)
await test -S "$state/munge.socket"
for daemon in slurmctld slurmd; do
    "$daemon" -D > "$state/$daemon.log" 2>&1 &
    daemons+=($!)
done
await idle

ONE_NODE_SLURM=1 "$@"
