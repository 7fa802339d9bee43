#!/bin/sh
# The batch script of every Spillway job. It starts the tenant's script only if this very run wins
# the task's claim, and leaves a note of how it ended. All values in the control folder start with
# the version of their format. workspace.cpp adds a line that sets SPILLWAY_START to start.bash.
#
# Arguments: CONTROL_FOLDER TOKEN WARNING_SIGNAL COMMAND...
sw_control=$1 sw_token=$2 sw_warning=$3
shift 3
trap : "$SPILLWAY_YIELD" # The daemon asks again once the script runs.
sw_task=${SLURM_ARRAY_TASK_ID:-0} sw_restart=${SLURM_RESTART_COUNT:-0}

# The output may be the winner's, so only the tenant's script gets to write there.
exec 3<&0 4>&1 5>&2 >/dev/null 2>&1

unwritable() { exit 214; }

lost() {
    true >"$sw_control/lost.$sw_task.$sw_restart.$SLURM_JOB_ID"
    exit 213
}

# Sets sw_holder to whoever has this run of the task. Over NFS, ln can fail although it worked.
claim() {
    ln -sn -- "$sw_self" "$sw_control/run.$sw_task.$1"
    sw_holder=$(readlink -- "$sw_control/run.$sw_task.$1") || unwritable
}

held_by_token() {
    case $sw_holder in "1 $sw_token "*) ;; *) return 1 ;; esac
}

# The daemon submits as the tenant. Should Slurm start the job as anyone else, nothing runs.
[ "$(id -u)" = "$SPILLWAY_UID" ] || unwritable

# Opening the folder also makes an NFS client drop what it has cached of it.
true <"$sw_control" || unwritable
cd -- "$SPILLWAY_WORK_DIR" || unwritable
read -r sw_unique </proc/sys/kernel/random/uuid
sw_owner=$(readlink -- "$sw_control/owner") || unwritable
sw_self="1 $sw_token $SLURM_JOB_ID $SLURMD_NODENAME-$$-$sw_unique@$(date +%s)"
# With this list the daemon finds a task's last claim without reading the whole folder.
if [ "$sw_restart" -gt 0 ]; then echo "$sw_restart" >>"$sw_control/restarts.$sw_task" || unwritable; fi
if [ "$sw_owner" = "1 $sw_token" ]; then
    claim 0
elif [ "$sw_restart" -gt 0 ]; then
    sw_holder=$(readlink -- "$sw_control/run.$sw_task.0") || lost
else
    lost
fi
if [ "$sw_restart" -gt 0 ]; then
    held_by_token || lost
    [ ! -e "$sw_control/once.$sw_task" ] || lost
    claim "$sw_restart"
fi
[ "$sw_holder" = "$sw_self" ] || lost

sw_job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$sw_task}
sw_job=${sw_job:-$SLURM_JOB_ID}

# Slurm was allowed to requeue the job only in case its prolog failed. A crash can make it forget
# that this is over.
if [ -n "$SPILLWAY_NO_REQUEUE" ]; then
    true >"$sw_control/once.$sw_task"
fi
# Likewise, if the script itself has asked for this run.
if [ -n "$SPILLWAY_NO_REQUEUE" ] || { [ "$sw_restart" -gt 0 ] && [ -z "$SPILLWAY_REQUEUE" ]; }; then
    scontrol update JobId="$sw_job" Requeue=0
fi

# What the run keeps on this node. It is made only by those who need it.
export SPILLWAY_SCRATCH="/dev/shm/spillway.$$.$sw_unique"

# A workflow's key stays in this node's memory, in a file without a name.
if [ -n "$SPILLWAY_HEAD_KEY" ] && sw_key=$(mktemp /dev/shm/spillway.XXXXXXXX); then
    exec 8>"$sw_key"
    rm -- "$sw_key"
    printf %s "$SPILLWAY_HEAD_KEY" >&8
    export SPILLWAY_KEY=/proc/$$/fd/8
fi
unset SPILLWAY_HEAD_KEY

# A shell starts background commands with SIGINT and SIGQUIT ignored, and dash cannot undo that.
sw_defaults=--default-signal
env "$sw_defaults" || sw_defaults=

sw_catchable="$sw_warning $SPILLWAY_PING $SPILLWAY_YIELD HUP INT QUIT ABRT USR1 USR2 ALRM XCPU"

catch_signals() {
    sw_caught=''
    for sw_signal in $sw_catchable; do
        # shellcheck disable=SC2064 # Each trap is to name its own signal.
        trap "sw_caught=\"\$sw_caught $sw_signal\"" "$sw_signal"
    done
    trap 'sw_caught="$sw_caught TERM" sw_terminated=1' TERM
}

# To a shell, `exit 140` and signal 12 are the same status. Only bash's `jobs` tells them apart, and
# only until the child has been waited for. This prints what it says.
watch_script() {
    # shellcheck disable=SC2016 # For bash to expand.
    exec /bin/bash --norc -c '
        trap : $0; trap jobs CHLD
        { trap - INT QUIT; exec "$@"; } >/dev/null &
        trap "" $0
        wait $!' "$sw_catchable TERM" \
        env ${sw_defaults:+"$sw_defaults"} /bin/bash --login --noprofile --norc -c "$SPILLWAY_START" "$sw_control" "$@" 8>&-
}

# Slurm sends some signals to this process alone and others to all of the job's. A bystander dies of
# the second kind, which the script has therefore had already and must not get twice.
start_bystander() {
    (
        trap - INT QUIT
        exec env ${sw_defaults:+"$sw_defaults"} sleep 99999999
    ) &
    sw_bystander=$!
}

# OverTimeLimit lets a job outlast its time, and the daemon that would end it may be away. Slurm's
# own check comes first, and only Slurm knows how long the job was suspended. Unlike sleep, read
# leaves no process behind when the timer is killed.
start_timer() {
    (
        # shellcheck disable=SC2086 # A list.
        trap '' $sw_catchable TERM
        # shellcheck disable=SC2016 # For bash to expand.
        exec /bin/bash -c '
            exec 3<> <(:)
            read -rt $(($1 + 35)) -u 3
            until [[ $(squeue -h -j "$2" -o %L) == INVALID ]] && scancel "$2"; do
                read -rt 30 -u 3
            done' spillway-timer "$SPILLWAY_WALLTIME" "$sw_job" 3<&- 4>&- 5>&- 8>&-
    ) &
    sw_timer=$!
}

find_script() {
    sw_script=$sw_parent
    for _ in watcher script; do
        sw_script=$(grep -l "^PPid:.$sw_script\$" /proc/[0-9]*/status)
        sw_script=${sw_script#/proc/}
        sw_script=${sw_script%%/*}
    done
}

# The job makes way for the site's own users. Its script is warned, and killed after the grace time.
yield() {
    find_script
    [ -z "$sw_grace_timer" ] && [ -n "$sw_script" ] || return
    sw_terminated=1
    (
        # shellcheck disable=SC2086 # A list.
        trap '' $sw_catchable TERM
        # shellcheck disable=SC2016 # For bash to expand.
        exec /bin/bash -c 'exec 3<> <(:); read -rt "$1" -u 3; kill -s KILL "$2"' \
            spillway-grace "$SPILLWAY_GRACE" "$sw_script" 3<&- 4>&- 5>&- 8>&-
    ) &
    sw_grace_timer=$!
    # shellcheck disable=SC2086 # A list.
    scancel $SPILLWAY_WARNING "$sw_job"
}

requeue_if_yielded() {
    [ -n "$sw_grace_timer" ] && [ -n "$SPILLWAY_REQUEUE" ] || return
    for _ in 1 2 3 4 5; do
        scontrol requeue "$sw_job" && return
        sleep 2
    done
}

pass_on_signals() {
    sleep 0.2 # Slurm signals one process after another.
    sw_signals=$sw_caught sw_caught=''
    # This is all that the daemon's ping asks for. It needs no room on the disk.
    touch -ch -- "$sw_control/run.$sw_task.$sw_restart" &
    if kill -0 "$sw_bystander"; then
        find_script
        for sw_signal in $sw_signals; do
            case $sw_signal in
            "$SPILLWAY_PING" | "$SPILLWAY_YIELD") ;;
            *) kill -"$sw_signal" "$sw_script" ;;
            esac
        done
    else
        start_bystander
    fi
    case "$sw_signals " in *" $SPILLWAY_YIELD "*) yield ;; esac
}

where_logs_are() { readlink /proc/self/fd/4 /proc/self/fd/5; }

# As under sbatch, the script runs from the node's own disk, so that it can end while the workspace
# hangs. It takes the place of this file, which Slurm removes.
copy_script() {
    [ -z "$SPILLWAY_CONTAINED" ] && { [ -w "$0" ] || chmod u+w -- "$0"; } &&
        cat -- "$sw_control/script" >"$0" && export SPILLWAY_SCRIPT="$0"
}

# Only `wait` lets this shell handle signals while the script runs, but bash's `wait` loses the status
# of a child that ends together with a signal. So a subshell is the script's parent, and lingers.
run_script() {
    sw_terminated=0 sw_grace_timer=''
    catch_signals
    (
        catch_signals
        sw_end=$(watch_script "$@")
        sw_status=$?
        case $sw_end in
        *"Exit $sw_status "* | *"Done($sw_status) "*) [ "$sw_status" -le 128 ] || mkdir "$SPILLWAY_SCRATCH" "$SPILLWAY_SCRATCH/exited" ;;
        esac
        [ -z "$sw_caught" ] || sleep 0.3
        exit "$sw_status"
    ) &
    sw_parent=$!

    # shellcheck disable=SC3045 # Every Linux shell has it. Only the script's own core is of use.
    ulimit -c 0
    start_bystander
    start_timer
    while true; do
        while [ -n "$sw_caught" ]; do pass_on_signals; done
        wait "$sw_parent"
        sw_status=$?
        if [ -z "$sw_caught" ] || ! kill -0 "$sw_parent"; then break; fi
    done
    kill -s KILL "$sw_bystander" "$sw_timer" ${sw_grace_timer:+"$sw_grace_timer"}
    if [ -n "$sw_caught" ] && [ "$sw_status" -gt 128 ]; then
        # A signal may have cut the wait short just as the script ended. If not, bash says 127 or -1.
        wait "$sw_parent"
        sw_again=$?
        case $sw_again in 127 | -1) ;; *) sw_status=$sw_again ;; esac
    fi
    wait
}

# Sets sw_signal if that is what ended the script.
find_signal() {
    sw_signal=''
    if [ "$sw_status" -gt 128 ] && [ "$sw_status" -le 192 ] && [ ! -d "$SPILLWAY_SCRATCH/exited" ]; then
        sw_signal=$((sw_status - 128))
    fi
}

# A run that Slurm has killed could not clear its own, so this also clears those of the dead.
clear_scratch() {
    [ -d "$SPILLWAY_SCRATCH" ] || return
    for sw_scratch in /dev/shm/spillway.*.*/; do
        sw_scratch=${sw_scratch%/}
        sw_pid=${sw_scratch#*.}
        # shellcheck disable=SC3067 # Every Linux shell has it.
        if [ ! -O "$sw_scratch" ] || [ -L "$sw_scratch" ]; then continue; fi
        [ "$sw_scratch" = "$SPILLWAY_SCRATCH" ] || [ ! -d "/proc/${sw_pid%%.*}" ] || continue
        set -- "$(readlink -- "$sw_scratch/disk")" "$sw_scratch"
        chmod -R u+rwX -- "$@"
        rm -rf -- "$@"
    done
}

# Slurm measures memory too seldom to see the peak at which the kernel kills. Sets sw_peak, in MiB.
read_memory_peak() {
    sw_peak=''
    read -r sw_cgroup </proc/self/cgroup
    case $sw_cgroup in 0::*/step_*) ;; *) return ;; esac
    sw_cgroup=${sw_cgroup#0::}
    sw_cgroup=/sys/fs/cgroup${sw_cgroup%/step_*}
    grep -q '^oom_kill [1-9]' "$sw_cgroup/memory.events" && read -r sw_peak <"$sw_cgroup/memory.peak" &&
        sw_peak=$((sw_peak / 1048576))
}

write_notes() {
    # Scripts often move their log when they are done.
    if [ -z "$SPILLWAY_OUTPUT$SPILLWAY_ERROR" ] && [ "$sw_logs_now" != "$sw_logs" ]; then
        { echo 1 && readlink /proc/self/fd/6 && printf '%s\n' "$sw_logs_now"; } >"$sw_control/logs.$sw_task" 6<"$sw_control"
    fi
    [ -z "$sw_peak" ] || ln -sn -- "1 $sw_peak" "$sw_control/memory.$sw_task.$sw_restart"
    [ -z "$sw_signal" ] || ln -sn -- "1 $sw_signal" "$sw_control/signal.$sw_task.$sw_restart"
    ln -sn -- "1 $sw_status $sw_terminated" "$sw_control/exit.$sw_task.$sw_restart"
}

# A workspace that hangs must not cost the job its result, so the notes get five seconds.
leave_notes() {
    cd / && unset OLDPWD # bash looks at both folders as it starts.
    sw_logs_now=$(where_logs_are)
    read_memory_peak
    {
        # shellcheck disable=SC2086 # A list.
        trap '' $sw_catchable TERM
        (exec 3<&- 4>&- 5>&- 8>&- && write_notes) &
    } | (
        # shellcheck disable=SC2086 # A list.
        trap '' $sw_catchable TERM
        exec /bin/bash -c 'read -rt 5'
    )
}

end_as_script_did() {
    # No script can pass for a run that did not start.
    case $sw_status in 213 | 214) exit 215 ;; esac

    # SIGHUP is left as 129, because Slurm records its own failure to launch a job as signal 1.
    if [ "${sw_signal:-0}" -gt 1 ]; then
        case $(kill -l "$sw_signal") in
        STOP | TSTP | TTIN | TTOU) ;;
        *)
            trap - "$sw_signal"
            kill -"$sw_signal" $$
            ;;
        esac
    fi
    exit "$sw_status"
}

sw_logs=$(where_logs_are)
# On one line, since the shell can read no more of this file once the script has taken its place.
copy_script; run_script "$@"; find_signal; leave_notes; clear_scratch; requeue_if_yielded; end_as_script_did
