#!/bin/bash
# Gives the tenant's script its streams and its environment, and then becomes it. wrapper.sh runs
# this as a login shell, with the job's streams as descriptors 3 to 5. It travels inside the wrapper,
# which saves each job a file and a sync on the shared file system.
#
# Arguments: COMMAND..., and the control folder as $0
# Names here start with sw_, so that no profile changes them.
sw_control=$0 sw_command=("$@") sw_folder=$PWD sw_path=$PATH sw_setup=$SPILLWAY_SETUP
sw_contained=$SPILLWAY_CONTAINED sw_guards=$SPILLWAY_GUARDS
read -ra sw_held <<<"$SPILLWAY_HELD"
set --
for sw_at in "${!sw_command[@]}"; do
    [[ $SPILLWAY_SCRIPT && ${sw_command[sw_at]} == "$sw_control/script" ]] || continue
    sw_command[sw_at]=$SPILLWAY_SCRIPT
    break
done

# Sets sw_log to what Slurm would make of the pattern.
sw_expand() {
    local rest=$1 width value
    sw_log=''
    if [[ $rest == *\\* ]]; then sw_log=${rest//\\/} rest=''; fi
    while [[ $rest =~ ^([^%]*)%([0-9]*)(.?)(.*)$ ]]; do
        sw_log+=${BASH_REMATCH[1]} width=$((10#0${BASH_REMATCH[2]})) rest=${BASH_REMATCH[4]}
        case ${BASH_REMATCH[3]} in
        a) value=${SLURM_ARRAY_TASK_ID:-4294967294} ;;
        A) value=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID} ;;
        j | J) value=$SLURM_JOB_ID ;;
        n | t) value=0 ;;
        N) value=${HOSTNAME%%.*} width=0 ;;
        s) value=batch width=0 ;;
        u) value=$USER width=0 ;;
        x) value=$SLURM_JOB_NAME width=0 ;;
        %) value=% width=0 ;;
        *) value=%${BASH_REMATCH[2]}${BASH_REMATCH[3]} width=0 ;;
        esac
        while ((${#value} < width && ${#value} < 10)); do value=0$value; done
        sw_log+=$value
    done
    sw_log+=$rest
    [[ $1 == /* ]] || sw_log=./$sw_log
    mkdir -p -- "${sw_log%/*}/"
}

# Slurm cannot open a log in a folder whose name only the run knows.
if [[ $SPILLWAY_OUTPUT ]]; then sw_expand "$SPILLWAY_OUTPUT" && exec 4>>"$sw_log" || exit; fi
if [[ $SPILLWAY_ERROR ]]; then sw_expand "$SPILLWAY_ERROR" && exec 5>>"$sw_log" || exit; fi

# Logs are opened for appending, for the sake of other runs. But one that is older than the script
# came with the inputs, and sbatch would empty it.
for sw_log in /proc/self/fd/{4,5}; do
    if [[ ! $SPILLWAY_APPEND && -s $sw_log && $sw_log -ot $sw_control/script ]]; then : >"$sw_log"; fi
done
# Newer releases of Slurm tell the job of our mode, and its srun would then append too.
[[ $SPILLWAY_APPEND ]] || unset SLURM_OPEN_MODE

# This node may know the workspace by another path, which the first of the three reveals.
{
    echo 1
    readlink /proc/self/fd/6 /proc/self/fd/4 /proc/self/fd/5
} >"$sw_control/logs.${SLURM_ARRAY_TASK_ID:-0}" 6<"$sw_control"

if [[ $SPILLWAY_ARRAY ]]; then
    # shellcheck disable=SC2034 # Slurm has exported them.
    read -r SLURM_ARRAY_TASK_{COUNT,MIN,MAX,STEP} <<<"$SPILLWAY_ARRAY"
fi
unset SPILLWAY_{APPEND,ARRAY,CONTAINED,ERROR,GRACE,GUARDS,HELD,NO_REQUEUE,OUTPUT,PING,SCRIPT,SETUP} \
    SPILLWAY_{UID,WALLTIME,WARNING,YIELD}

# slurmd raises this limit as far as it can, and each crash would fill the shared file system.
ulimit -S -c 0

# env fills in the tenant's values itself, so no shell reads them and no command line shows them.
# What Slurm or the daemon has set wins over them.
sw_removals='' sw_settings=''
for sw_name in "${sw_held[@]}"; do
    export -n "SPILLWAY_HELD_$sw_name"
    [[ ! $sw_contained ]] || continue # The launcher takes them into the container.
    sw_removals+=" -u SPILLWAY_HELD_$sw_name"
    if [[ $sw_name != SLURM* && $sw_name != SPILLWAY_* || ! -v $sw_name ]]; then
        sw_settings+=" $sw_name=\${SPILLWAY_HELD_$sw_name}"
    fi
done

# A profile or set-up script that ends this shell must not pass for the tenant's script.
trap 'echo "spillway: the site could not set up this job, so its script did not start; tell the operator of the site" >&7; exit 1' EXIT
exec 7>&5
# shellcheck disable=SC1091 # The site's own.
[[ ! -r /etc/profile ]] || . /etc/profile </dev/null 3<&- 4>&- 5>&-
[[ :$PATH: == *:"${sw_path%%:*}":* ]] || PATH=${sw_path%%:*}:$PATH # The site's srun is there.
if [[ $sw_setup ]]; then
    if ! true <"$sw_setup"; then
        echo "spillway: node $HOSTNAME cannot read the site's set-up script" >&7
        exit 1
    fi
    # shellcheck disable=SC1090 # The operator's own.
    . "$sw_setup" </dev/null >&7 2>&7 3<&- 4>&- 5>&-
fi
set +eux
cd -- "$sw_folder" || exit
unset OLDPWD

# `module` is a function, which only bash passes on. At most sites /bin/sh is bash.
if declare -F module; then
    case "${sw_command[0]##*/} ${sw_command[1]}" in
    "sh "*) sw_command=(/bin/bash --posix "${sw_command[@]:1}") ;;
    "env sh") sw_command=(/bin/bash --posix "${sw_command[@]:2}") ;;
    esac
fi

# Only the commands in that folder can give Slurm the site's ids again. Where the workspace is mounted
# noexec, a job therefore keeps the site's. A head's shims come first, and work there too.
sw_front=${SPILLWAY_SHIMS:+$SPILLWAY_SHIMS:}${sw_guards:+$sw_guards:}${SPILLWAY_COMMANDS:+$SPILLWAY_COMMANDS:}
PATH=${sw_front#"$SPILLWAY_SHIMS:"}$PATH
[[ ! $SLURM_CONF ]] || export SPILLWAY_SLURM_CONF=$SLURM_CONF # Some tools drop Slurm's variables.
if [[ $SPILLWAY_SHIMS || -x $SPILLWAY_COMMANDS/task-prolog ]]; then
    export SPILLWAY_SLURM_JOB=$SLURM_JOB_ID ${SLURM_ARRAY_JOB_ID:+"SPILLWAY_SLURM_ARRAY=$SLURM_ARRAY_JOB_ID"}
    sw_number=$SPILLWAY_JOB_ID # A task's is as in core/job/task_number.hpp.
    [[ ! $SLURM_ARRAY_JOB_ID ]] || printf -v sw_number %s%010d "$SPILLWAY_JOB_ID" "$SLURM_ARRAY_TASK_ID"
    [[ ! $SLURM_ARRAY_JOB_ID ]] || SLURM_ARRAY_JOB_ID=$SPILLWAY_JOB_ID
    export SLURM_JOB{_ID,ID}="$sw_number"

    # To the real commands that id is another job's. A bash script that calls one by its path gets
    # ours instead. For any other program, the two that act on a job refuse these values and quote them.
    export SPILLWAY_BY_NAME="in this job, call Slurm's commands by name and not by path"
    export {SLURM_THREAD_SPEC,SCANCEL_STATE}="$SPILLWAY_BY_NAME"
    export SPILLWAY_BASH_ENV=$BASH_ENV BASH_ENV=$SPILLWAY_COMMANDS/by-path SPILLWAY_BY_PATH=''
fi

# Functions outlast a change of PATH, and work on a file system mounted noexec.
sw_define() { eval "$1() { $2 \"\$@\"; }" && export -f "${1?}"; }
IFS=: read -ra sw_folders <<<"${PATH#"${sw_front#"$SPILLWAY_SHIMS:"}"}"
for sw_link in ${SPILLWAY_COMMANDS:+"$SPILLWAY_COMMANDS"/*}; do
    [[ -L $sw_link ]] || continue
    sw_define "${sw_link##*/}" "/bin/bash ${sw_link@Q}"
    [[ $SPILLWAY_SLURM_JOB ]] || continue
    for sw_real in "${sw_folders[@]/%//${sw_link##*/}}"; do
        [[ $sw_real =~ ^[[:alnum:]/._+-]+$ && -x $sw_real ]] && SPILLWAY_BY_PATH+=" $sw_real"
    done
done
[[ ! $sw_guards ]] || sw_define sbatch "/bin/sh ${sw_guards@Q}/sbatch"
for sw_name in ${SPILLWAY_SHIMS:+sacct sbatch scancel scontrol sinfo squeue srun}; do
    sw_define "$sw_name" "${SPILLWAY_SHIMS@Q}/$sw_name"
done

# Debian's profile gives a login shell a new PATH, so there the script is read after that.
if [[ $sw_front && ${sw_command[0]##*/} == bash && ${sw_command[1]} =~ ^(--login|-[a-z]*l[a-z]*)$ && ! $sw_contained ]]; then
    sw_command=("${sw_command[@]:0:2}" -c "PATH=${sw_front@Q}\$PATH; . \"\$0\"" "${sw_command[@]:2}")
fi

if [[ $SPILLWAY_SHIMS ]]; then
    if [[ ! -x $SPILLWAY_PROGRAM ]]; then
        echo "spillway: node $HOSTNAME lacks the spillway program, which a workflow needs" >&7
        exit 1
    fi
    sw_command=("$SPILLWAY_PROGRAM" shims "$SPILLWAY_SHIMS" -- "${sw_command[@]}")
fi

for sw_name in "${sw_held[@]}"; do export "SPILLWAY_HELD_$sw_name"; done
exec /usr/bin/env -S "$sw_removals -- $sw_settings" "${sw_command[@]}" <&3 >&4 2>&5 3<&- 4>&- 5>&- 7>&-
