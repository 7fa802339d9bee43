#!/bin/bash
# launcher.cpp replaces this paragraph with the site's settings, the job's images and pull.bash.
declare -A sw_sources
declare sw_apptainer sw_options sw_gpu_options sw_exec sw_run sw_mount sw_variable sw_passed

# Becomes a container that has the job's folder, the home and the job's GPUs.
#
# Arguments: [OPTION...] IMAGE [COMMAND...]
#   --entrypoint                COMMAND is the arguments of the image's own entrypoint
#   --env NAME=VALUE
#   --mount SOURCE TARGET ro|rw
#   --workdir FOLDER            in place of the image's own, or else the job's
#   --spare FOLDER              becomes the working folder if the image lacks that
#   --gpus FIRST COUNT          only these of the job's GPUs on this node
#   --pod                       hide Slurm's layout, by which some libraries would set themselves up
sw_verb=exec sw_workdir='' sw_spare='' sw_first_gpu=0 sw_gpus=65000 sw_given=() sw_mounts=()
sw_names=("${!SLURM@}" "${!PMI@}")
while [[ $1 == --* ]]; do
    case $1 in
    --entrypoint) sw_verb=run ;;
    --env) sw_given+=("$2") && shift ;;
    --mount) sw_mounts+=("$2" "$3" "$4") && shift 3 ;;
    --workdir) sw_workdir=$2 && shift ;;
    --spare) sw_spare=$2 && shift ;;
    --gpus) sw_first_gpu=$2 sw_gpus=$3 && shift 2 ;;
    --pod) sw_names=(SLURM_JOB_ID SLURM_ARRAY_TASK_ID SLURMD_NODENAME) ;;
    *) sw_die "the container launcher has no option $1" ;;
    esac
    shift
done

sw_image=''
for sw_name in {,docker.io/,docker.io/library/}"${1:-?}"{,:latest}; do
    sw_image=${sw_image:-${sw_sources[$sw_name]}}
done
[[ $sw_image ]] || sw_die "this job may not start the image $1: its request does not name it, or the site no longer allows it"
shift

# Of two settings of one name, the later counts.
sw_settings=()
for sw_name in "${sw_names[@]}" SPILLWAY_HOME SPILLWAY_JOB_DIR SPILLWAY_JOB_ID; do
    [[ ! -v $sw_name ]] || sw_settings+=("$sw_name=${!sw_name}")
done
for sw_name in CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES; do
    IFS=, read -ra sw_devices <<<"${!sw_name/NoDevFiles/}"
    ((${#sw_devices[@]} > 0)) || continue
    sw_settings+=("$sw_name=$(IFS=, && echo "${sw_devices[*]:sw_first_gpu:sw_gpus}")")
done
sw_settings+=("${sw_given[@]}")
sw_job_gpus=$SLURM_JOB_GPUS$SLURM_STEP_GPUS${CUDA_VISIBLE_DEVICES/NoDevFiles/}
[[ $sw_job_gpus && $sw_gpus != 0 ]] || sw_gpu_options=()
if [[ " ${sw_gpu_options[*]} " == *' --nv '* ]]; then
    PATH=$PATH:/usr/sbin:/sbin ldconfig -p | grep -q 'libcuda\.so'
elif [[ " ${sw_gpu_options[*]} " == *' --rocm '* ]]; then
    test -e /dev/kfd
fi || sw_die "node $SLURMD_NODENAME has no GPU driver to give the container, so the job does not run on CPUs at a GPU's price; tell the site's operator"
for sw_name in "${sw_passed[@]}"; do
    [[ $sw_name != SPILLWAY_PULL_* ]] || continue
    sw_held=SPILLWAY_HELD_$sw_name
    [[ $sw_name == SLURM* || $sw_name == SPILLWAY_* ]] && [[ -v $sw_name ]] && sw_held=$sw_name
    sw_settings+=("$sw_name=${!sw_held-${!sw_name}}")
done

# It looks on PATH for its helpers.
[[ $sw_apptainer != /* ]] || PATH=$PATH:${sw_apptainer%/*}
sw_program=$(type -P -- "${sw_exec[0]:-$sw_apptainer}") ||
    sw_die "node $SLURMD_NODENAME lacks the container runtime ${sw_exec[0]:-$sw_apptainer}; tell the site's operator"

# What the container writes goes with its pod. The wrapper removes that of any other.
sw_disk=${sw_spare%/*} sw_self=$BASHPID
if [[ ! $sw_spare ]]; then
    sw_disk=${TMPDIR:-/tmp}/${SPILLWAY_SCRATCH##*/}.disk sw_spare=$sw_disk/workdir
    { mkdir -m 700 -- "$SPILLWAY_SCRATCH" "$sw_disk" && ln -s -- "$sw_disk" "$SPILLWAY_SCRATCH/disk"; } ||
        sw_die "node $SLURMD_NODENAME has no room for the container's temporary files"
    sw_mounts=("$sw_disk/tmp" /tmp rw "$SPILLWAY_SCRATCH/shm" /dev/shm rw "${sw_mounts[@]}")
fi

[[ $sw_image != docker://* ]] || sw_pull "${sw_image#docker://}"

# Apptainer keeps an image's WORKDIR among the file's objects, but does not use it.
if [[ ! $sw_workdir && ${#sw_exec[@]} == 0 && -f $sw_image ]]; then
    for sw_at in $("$sw_apptainer" sif list "$sw_image" 2>/dev/null | sed -n 's/ .*JSON.Generic.*//p'); do
        [[ $("$sw_apptainer" sif dump "$sw_at" "$sw_image") =~ [{,]\"WorkingDir\":\"(/[^\"]+)\" ]] || continue
        printf -v sw_workdir %b "${BASH_REMATCH[1]}"
        sw_spare=''
    done
fi
# Another runtime goes there itself, as an entrypoint expects.
[[ $sw_workdir || ($sw_verb == run && ${#sw_exec[@]} != 0) ]] || sw_workdir=$PWD

# With setuid, Apptainer takes no folder for an overlay.
if [[ ${sw_options[*]} == *'{overlay}'* && ${#sw_exec[@]} == 0 ]]; then
    if [[ $("$sw_apptainer" buildcfg) == *SUID_INSTALL=1* ]]; then
        sw_options=("${sw_options[@]/*\{overlay\}*/--writable-tmpfs}")
    else
        mkdir -- "$sw_disk/overlay.$sw_self"
        sw_options=("${sw_options[@]//\{overlay\}/"$sw_disk/overlay.$sw_self"}")
    fi
fi

sw_job=${SPILLWAY_JOB_DIR:-$PWD}
sw_mounts+=("$HOME" "$HOME" rw)
[[ $sw_job == "$HOME" ]] || sw_mounts+=("$sw_job" "$sw_job" rw)
# A workflow's job may start in its head's folder.
[[ $PWD/ == "$sw_job"/* || $PWD/ == "$HOME"/* ]] || sw_mounts+=("$PWD" "$PWD" rw)

# Prints where a PATH of the container lies outside it, if that is in one of the mounts before END.
sw_outside() {
    local at
    for ((at = $2 - 3; at >= 0; at -= 3)); do
        [[ $1/ == "${sw_mounts[at + 1]}"/* ]] || continue
        echo "${sw_mounts[at]}${1#"${sw_mounts[at + 1]}"}"
        return
    done
    return 1
}

# A runtime makes a mount point in the image, but not inside an earlier mount.
for ((sw_at = 0; sw_at < ${#sw_mounts[@]}; sw_at += 3)); do
    [[ -e ${sw_mounts[sw_at]} ]] || mkdir -p -- "${sw_mounts[sw_at]}"
    sw_point=$(sw_outside "${sw_mounts[sw_at + 1]}" "$sw_at") || continue
    if [[ -d ${sw_mounts[sw_at]} ]]; then
        mkdir -p -- "$sw_point"
    elif [[ ! -e $sw_point ]]; then
        mkdir -p -- "${sw_point%/*}" && : >"$sw_point"
    fi
done

# Other runtimes make a missing working folder themselves.
if sw_point=$(sw_outside "$sw_workdir" "${#sw_mounts[@]}"); then
    mkdir -p -- "$sw_point"
elif [[ $sw_spare && $sw_workdir != "$PWD" && ${#sw_exec[@]} == 0 && " ${sw_mounts[*]}" != *" $sw_workdir/"* ]]; then
    "$sw_apptainer" --silent exec --contain "${sw_options[@]}" "$sw_image" test -d "$sw_workdir" 2>/dev/null
    (($? != 1)) || { mkdir -p -- "$sw_spare" && sw_mounts+=("$sw_spare" "$sw_workdir" rw); }
fi

# Adds words to the command. It fills in each {placeholder} in one pass, so a value stays as it is.
declare -A sw_values=([image]=$sw_image [workdir]=$sw_workdir [hostname]=$SPILLWAY_POD_HOST)
sw_command=()
sw_add() {
    local word filled
    for word; do
        filled=''
        while [[ $word =~ \{([a-z]+)\}(.*) ]]; do
            filled+=${word%"${BASH_REMATCH[0]}"}${sw_values[${BASH_REMATCH[1]}]}
            word=${BASH_REMATCH[2]}
        done
        sw_command+=("$filled$word")
    done
}

sw_add_mounts() {
    for ((sw_at = 0; sw_at < ${#sw_mounts[@]}; sw_at += 3)); do
        sw_values[source]=${sw_mounts[sw_at]} sw_values[target]=${sw_mounts[sw_at + 1]}
        sw_values[mode]=${sw_mounts[sw_at + 2]}
        sw_add "$@"
    done
}

# In the runtime's own environment these would steer the runtime, or bash could not set them.
sw_unfit='^([0-9].*|.*[^A-Za-z0-9_].*|E?UID|PPID|BASH.*|SHELLOPTS|HOME|PATH|TMPDIR|(LD|XDG)_.*'
sw_unfit+='|(DOCKER|CONTAINER)_(HOST|CONFIG|CONTEXT|CONNECTION)|CONTAINERS_.*CONF)$'

sw_exports=()
if ((${#sw_exec[@]} == 0)); then
    sw_command=("$sw_apptainer" --quiet "$sw_verb" --no-eval --cleanenv --pid --no-mount cwd
        --home "$HOME" --pwd "$sw_workdir" "${sw_options[@]}" "${sw_gpu_options[@]}")
    [[ ! $SPILLWAY_POD_HOST ]] || sw_command+=(--hostname "$SPILLWAY_POD_HOST")
    # Apptainer mounts nothing from /dev elsewhere in /dev, unless it comes through a link.
    for ((sw_at = 0; sw_at < ${#sw_mounts[@]}; sw_at += 3)); do
        [[ ${sw_mounts[sw_at]} == /dev/* && ${sw_mounts[sw_at + 1]} == /dev/* ]] || continue
        ln -s -- "${sw_mounts[sw_at]}" "$sw_disk/link.$sw_self.$sw_at"
        sw_mounts[sw_at]=$sw_disk/link.$sw_self.$sw_at
    done
    sw_add_mounts --bind '{source}:{target}:{mode}'
    # Through its environment, values stay out of the list of processes. The image's `env` sets
    # those that Apptainer would drop.
    sw_late=()
    for sw_setting in "${sw_settings[@]}"; do
        if [[ ${sw_setting%%=*} =~ ^([0-9].*|.*[^A-Za-z0-9_].*|HOME|E?UID|GID|(AP|PRE)PEND_PATH)$ ]]; then
            sw_late+=("$sw_setting")
        else
            sw_exports+=("APPTAINERENV_$sw_setting")
        fi
    done
    if ((${#sw_late[@]} > 0)); then
        [[ $sw_verb == exec ]] || set -- /.singularity.d/runscript "$@"
        set -- env -- "${sw_late[@]}" "$@"
        sw_command[2]='exec'
    fi
    sw_command+=("$sw_image" "$@")
else
    [[ $sw_verb == exec ]] || sw_exec=("${sw_run[@]}")
    for sw_word in "${sw_exec[@]}"; do
        case $sw_word in
        '{arguments}') sw_command+=("$@") ;;
        '{gpus}') sw_command+=("${sw_gpu_options[@]}") ;;
        '{mounts}') sw_add_mounts "${sw_mount[@]}" ;;
        '{variables}')
            for sw_setting in "HOME=$HOME" "${sw_settings[@]}"; do
                sw_values[name]=${sw_setting%%=*} sw_values[value]=${sw_setting#*=}
                if [[ ${sw_variable[*]} != *'{value}'* ]]; then
                    if [[ ${sw_values[name]} =~ $sw_unfit ]]; then
                        sw_values[name]=$sw_setting
                    else
                        sw_exports+=("$sw_setting")
                    fi
                fi
                sw_add "${sw_variable[@]}"
            done
            ;;
        *'{workdir}'*) [[ ! $sw_workdir ]] || sw_add "$sw_word" ;;
        *'{hostname}'*) [[ ! $SPILLWAY_POD_HOST ]] || sw_add "$sw_word" ;;
        *) sw_add "$sw_word" ;;
        esac
    done
fi

set -- "$sw_program" "${sw_command[@]:1}"
unset "${!SPILLWAY_HELD_@}" "${!SPILLWAY_PULL_@}"
for sw_setting in "${sw_exports[@]}"; do
    unset -v "${sw_setting%%=*}" # Or bash would evaluate the value of OPTIND, RANDOM and their kind.
done
((${#sw_exports[@]} == 0)) || export "${sw_exports[@]}"
exec "$@"
