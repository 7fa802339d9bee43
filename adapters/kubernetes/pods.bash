#!/bin/bash
# script.cpp replaces this paragraph with the #SBATCH lines and, for each role, two functions:
# sw_role_N sets its figures and names, and sw_pod_N makes its volumes and starts its containers.
declare sw_gang sw_nodes sw_leader_rank sw_roles sw_first sw_jobs sw_parallelism sw_completions
declare sw_after sw_retries sw_index_retries sw_in_place sw_seconds sw_ports sw_failures_max
declare sw_host sw_subdomain sw_namespace sw_services

# From here on, all translations are alike.
sw_grace_seconds=10   # For a sidecar or a late pod to end, once it is told to.
sw_sidecar_seconds=10 # Between two starts of a sidecar.
sw_port_seconds=600   # For another job's pod to give up a port.

sw_say() { echo "spillway: $*" >&2; }

sw_address_of() {
    local name address
    name=$(sinfo --noheader --all --Node --nodes="$1" --format=%o 2>/dev/null | head -n 1)
    read -r address _ < <(getent ahosts "${name:-$1}")
    echo "${address:-$1}"
}

sw_volume() {
    local folder=$sw_scratch/volume.${#sw_volumes[@]}
    [[ $1 != memory ]] || folder=$sw_memory/volume.${#sw_volumes[@]}
    sw_volumes+=("$folder")
    mkdir -- "$folder"
}

# PATH MODE text|base64 CONTENT, in the latest volume.
sw_file() {
    local file=${sw_volumes[-1]}/$1 decode=(cat)
    [[ $3 == text ]] || decode=(base64 --decode)
    mkdir -p -- "${file%/*}" && printf %s "$4" | "${decode[@]}" >"$file" && chmod "$2" -- "$file"
}

# Starts container N, or starts it again.
sw_launch() {
    local -n words=sw_words_$1
    local launcher=(sw_own_launcher)
    [[ ! $SPILLWAY_CONTAINER ]] || launcher=(exec /bin/bash "$SPILLWAY_CONTAINER")
    local host=${sw_host//_/-}
    host=${host:0:63}
    SPILLWAY_POD_HOST=${host%"${host##*[^.-]}"} "${launcher[@]}" --pod --spare "$sw_scratch/workdir.$1" "${words[@]}" &
    sw_pids[$1]=$! sw_started[$1]=$SECONDS
}

# main|sidecar NAME ARGUMENT..., where the arguments are the launcher's.
sw_add_container() {
    local at=${#sw_parts[@]}
    local -n words=sw_words_$at
    ((!sw_stopping)) || return 143
    sw_parts+=("$1") sw_containers+=("$2") words=("${@:3}")
    sw_launch "$at"
}
sw_container() { sw_add_container main "$@"; }
sw_sidecar() { sw_add_container sidecar "$@"; }
sw_init() { sw_container "$@" && sw_await; }

sw_is_late() { [[ $sw_seconds ]] && ((SECONDS - sw_role_start > sw_seconds)); }

# Takes one of the Job's retries, which all its pods share, for what has just failed.
sw_may_retry() {
    local turn=1 taken=$sw_shared/retries.$sw_role.$sw_job
    if ((sw_stopping)) || sw_is_late || [[ ! $sw_retries$sw_index_retries ]]; then return 1; fi
    [[ ! $sw_index_retries ]] || ((sw_retried < sw_index_retries)) || return 1
    if [[ $sw_retries ]]; then
        mkdir -p -- "$taken" || return
        until ((turn > sw_retries)) || mkdir -- "$taken/$turn" 2>/dev/null; do ((++turn)); done
        ((turn <= sw_retries)) || return 1
    fi
    sleep 1 # Slurm may have signalled the container before this shell.
    ((!sw_stopping)) && sw_say "starting $1 again, for retry $((++sw_retried)) of pod $sw_host"
}

# Waits for all containers but sidecars, and returns the status of the first that failed.
sw_await() {
    local at status first_failure=0 running
    while true; do
        running=0
        for at in "${!sw_pids[@]}"; do
            if [[ ${sw_parts[at]} == sidecar ]]; then
                kill -0 "${sw_pids[at]}" 2>/dev/null ||
                    ((sw_stopping || SECONDS - sw_started[at] < sw_sidecar_seconds)) || sw_launch "$at"
            elif kill -0 "${sw_pids[at]}" 2>/dev/null; then
                running=1
            else
                wait "${sw_pids[at]}"
                status=$?
                unset 'sw_pids[at]'
                ((status != 0)) || continue
                sw_say "container ${sw_containers[at]} of pod $sw_host exited with $status"
                if ((sw_in_place)) && sw_may_retry "the container"; then
                    sw_launch "$at"
                    running=1
                elif ((first_failure == 0)); then
                    first_failure=$status
                fi
            fi
        done
        ((running)) || return "$first_failure"
        if sw_is_late; then
            sw_say "pod $sw_host is past its activeDeadlineSeconds"
            return 124
        fi
        sleep 0.25
    done
}

sw_remove() {
    chmod -R u+rwX -- "$@" 2>/dev/null
    rm -rf -- "$@"
}

sw_end_pod() {
    local pid until=$((SECONDS + sw_grace_seconds))
    for pid in "${sw_pids[@]}"; do kill "$pid"; done
    for pid in "${sw_pids[@]}"; do
        while kill -0 "$pid" && ((SECONDS < until)); do sleep 0.1; done
        ! kill -0 "$pid" || kill -KILL "$pid"
        wait "$pid"
    done
    sw_remove "$sw_scratch" "$sw_memory"
} 2>/dev/null

# Pods share their node's network, so of those that declare one port, one runs there at a time.
sw_hold_ports() {
    local port lock held
    for port in "${sw_ports[@]}"; do
        lock=/tmp/spillway-port.$SLURMD_NODENAME.$port
        mkdir -m 755 -- "$lock" 2>/dev/null
        exec {held}<"$lock" && sw_held+=("$held") || return
        flock --nonblock "$held" && continue
        sw_say "pod $sw_host waits for another pod on this node to give up port $port"
        flock --wait "$sw_port_seconds" "$held" && continue
        sw_say "port $port is still taken; the exclusive annotation gives a pod a node of its own"
        return 125
    done
}

sw_run_pod() {
    local status held sw_held=()
    sw_hold_ports && sw_try_pod
    status=$?
    for held in "${sw_held[@]}"; do exec {held}<&-; done
    return "$status"
}

# Past maxFailedIndexes, the array's other tasks are ended.
sw_run_index() {
    local status task failed=("$sw_shared/failed"/*) others=''
    [[ ! $sw_failures_max ]] || ((${#failed[@]} <= sw_failures_max)) || return 125
    sw_run_pod
    status=$?
    if [[ ! $sw_failures_max || ! $SLURM_ARRAY_JOB_ID ]] || ((status == 0 || sw_stopping)); then return "$status"; fi
    mkdir -p -- "$sw_shared/failed/$sw_task"
    failed=("$sw_shared/failed"/*)
    ((${#failed[@]} > sw_failures_max)) || return "$status"
    sw_say "${#failed[@]} indexes have failed, which is over maxFailedIndexes, so the others are ended"
    for task in $(squeue --noheader --array --jobs="$SLURM_ARRAY_JOB_ID" --format=%K); do
        [[ -e $sw_shared/failed/$task ]] || others+=" ${SLURM_ARRAY_JOB_ID}_$task"
    done
    xargs --no-run-if-empty scancel --quiet --state=PENDING <<<"$others"
    # Those that run are to fail, since an array has the state of its first task that did not complete.
    xargs --no-run-if-empty scancel --quiet --state=RUNNING --full --signal=TERM <<<"$others"
    return "$status"
}

sw_try_pod() {
    local status sw_retried=0
    while true; do
        sw_volumes=() sw_pids=() sw_started=() sw_parts=() sw_containers=()
        mkdir -m 700 -- "$sw_scratch" "$sw_memory" || return
        {
            cat /etc/hosts && echo
            if ((sw_gang)); then cat -- "$sw_run/hosts"; else echo "127.0.0.1 $sw_host"; fi
        } >"$sw_scratch/hosts"
        "sw_pod_$sw_role" && sw_await
        status=$?
        sw_end_pod
        if ((status == 0 || sw_in_place)) || ! sw_may_retry "the pod"; then return "$status"; fi
    done
}

# Sets the figures and names of the pod that has this ROLE, PLACE among the role's nodes, and INDEX.
sw_select() {
    "sw_role_$1"
    sw_rank=$((sw_first + $2)) sw_job=$(($2 / sw_parallelism)) sw_index=${3:-$(($2 % sw_parallelism))}
    "sw_role_$1"
}

# Listing a folder makes an NFS client see what other nodes have put there.
sw_await_role() {
    local finished
    "sw_role_$1"
    until finished=("$sw_run/done.$1"/*) && ((${#finished[@]} == sw_jobs * sw_parallelism)); do
        ((!sw_stopping)) || return 143
        sleep 0.5
    done
}

# Runs, one after another, the gang's pods that fall to the node with this RANK.
sw_run_member() {
    local rank=$1 earlier place index
    for ((sw_role = 0; sw_role < sw_roles; sw_role++)); do
        "sw_role_$sw_role"
        place=$((rank - sw_first))
        ((place >= 0 && place < sw_jobs * sw_parallelism)) || continue
        for earlier in "${sw_after[@]}"; do sw_await_role "$earlier" || return; done
        sw_select "$sw_role" "$place"
        sw_role_start=$SECONDS
        for ((index = sw_index; index < sw_completions; index += sw_parallelism)); do
            sw_select "$sw_role" "$place" "$index"
            sw_run_pod || return
        done
        : >"$sw_run/done.$sw_role/$rank" || return
    done
}

# The names that a cluster's DNS would have had, for the pods' /etc/hosts.
sw_print_hosts() {
    local role place name
    for ((role = 0; role < sw_roles; role++)); do
        "sw_role_$role"
        for ((place = 0; place < sw_jobs * sw_parallelism; place++)); do
            sw_select "$role" "$place"
            for name in "${sw_services[@]}"; do
                ((place > 0)) || echo "${sw_addresses[sw_rank]}" "$name"{,."$sw_namespace"{,.svc{,.cluster.local}}}
            done
            name=$sw_host${sw_subdomain:+.$sw_subdomain}
            echo "${sw_addresses[sw_rank]}" "$sw_host" "$name"{,."$sw_namespace"{,.svc{,.cluster.local}}}
        done
    done
}

sw_run_gang() {
    local node nodes role status step sw_addresses=()
    mapfile -t -n "$sw_nodes" nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
    if ((${#nodes[@]} < sw_nodes)); then
        sw_say "the gang needs $sw_nodes nodes, and the job has ${#nodes[@]}"
        return 125
    fi
    for node in "${nodes[@]}"; do sw_addresses+=("$(sw_address_of "$node")"); done
    for ((role = 0; role < sw_roles; role++)); do mkdir -p -- "$sw_run/done.$role" || return; done
    sw_print_hosts >"$sw_run/hosts" && cp -- "$0" "$sw_run/script" || return
    step=(srun --export=ALL --nodes="$sw_nodes" --ntasks="$sw_nodes" --ntasks-per-node=1
        --nodelist="$(IFS=, && echo "${nodes[*]}")" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}")
    set -- "$sw_token" "${sw_addresses[sw_leader_rank]}" "${nodes[@]}"
    "${step[@]}" --wait=0 --kill-on-bad-exit=1 /bin/bash "$sw_run/script" member "$@"
    status=$?
    ((status != 0 && !sw_stopping)) || return "$status"
    # Slurm has killed the other members, which could not clean up and whose status says nothing.
    "${step[@]}" --quiet /bin/bash "$sw_run/script" clean "$@"
    return "$(readlink -- "$sw_run/failed" || echo "$status")"
}

# Slurm signals the containers too, and this shell must outlive them to clean up.
sw_stopping=0
trap 'sw_stopping=1' TERM
shopt -s nullglob

if [[ $SPILLWAY_JOB_DIR && ! $SPILLWAY_CONTAINER ]]; then
    sw_say "this script has lost the #SPILLWAY lines that name its images"
    exit 125
fi
sw_task=${SLURM_ARRAY_TASK_ID:-0}
sw_shared=$PWD/.pods-${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}
[[ ! $SPILLWAY_CONTAINER ]] || sw_shared=${SPILLWAY_CONTAINER%/*}/pods
sw_run=$sw_shared/run.$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}
sw_token=${2:-$(</proc/sys/kernel/random/uuid)}
sw_scratch=${TMPDIR:-/tmp}/spillway-pod.$SLURMD_NODENAME.$sw_token
sw_memory=/dev/shm/spillway-memory.$SLURMD_NODENAME.$sw_token

if [[ $1 == clean ]]; then
    sw_remove "$sw_scratch" "$sw_memory"
elif [[ $1 == member ]]; then
    # shellcheck disable=SC2034 # For sw_pod_N.
    sw_leader=$3 sw_rank=0
    for sw_node in "${@:4}"; do
        [[ $sw_node != "$SLURMD_NODENAME" ]] || break
        ((++sw_rank))
    done
    sw_run_member "$sw_rank"
    sw_status=$?
    ((sw_status == 0)) || ln -sn -- "$sw_status" "$sw_run/failed" 2>/dev/null
    exit "$sw_status"
elif ((sw_gang)); then
    sw_run_gang
else
    sw_role=0
    sw_select 0 0 "$sw_task"
    sw_run_index
fi
