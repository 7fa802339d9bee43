#!/bin/bash
# Slurm's commands as a job's script calls them: this file has a link under each one's name. It runs
# the real command, and shows the job as its tenant submitted it. Where the job sees the market's
# ids, SPILLWAY_SLURM_JOB is set. Slurm is then given the site's ids, and its answer shows the market's.
command=${0##*/} task=${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
own_raw=${SPILLWAY_SLURM_JOB:-${SLURM_JOB_ID:-0}} own=${SPILLWAY_SLURM_ARRAY:-$own_raw}
own_number=$SPILLWAY_JOB_ID # A task's is as in core/job/task_number.hpp.
[[ ! $task ]] || printf -v own_number %s%010d "$SPILLWAY_JOB_ID" "$SLURM_ARRAY_TASK_ID"

# The market's ids by the site's: of jobs and whole arrays, and by the number that each task has.
declare -A ids=([$own]=$SPILLWAY_JOB_ID) raw_ids=([$own_raw]=$own_number)
no_job=67108863 # Slurm's highest id, which it gives out only if told to.

die() {
    echo "$command: error: $*" >&2
    exit 1
}

# Sets `real` to the site's own program of that name.
find_real() {
    local folder folders
    IFS=: read -ra folders <<<"$PATH:/usr/local/bin:/usr/bin"
    for folder in "${folders[@]}"; do
        real=$folder/$1
        unset -f "$real" # Of by_path.bash.
        [[ ! -x $real || $folder == */spillway-commands.* || $folder == "$SPILLWAY_SHIMS" ]] || return 0
    done
    die "the site has no $1"
}

# The tenant's other jobs. Each one's command is a token that starts with its request's digest, and
# its control folder's name has the market's id and the start of that digest.
learn_ids() {
    local real folder raw id token job listing=(squeue --me --noheader --states=all '--format=%A|%i|%o')
    local -A by_digest
    [[ ! $has_learnt ]] || return 0
    has_learnt=1
    for folder in "${SPILLWAY_CONTROL%/*}"/*; do
        job=${folder##*/}
        by_digest[${job##*-}]=${job%-*}
    done
    [[ $command != sacct ]] || listing=(sacct -nXP --starttime=now-14days '--format=JobIDRaw,JobID,SubmitLine')
    find_real "${listing[0]}"
    while IFS='|' read -r raw id token; do
        [[ $token =~ ^spillway\.([0-9a-f]{8}) && ${by_digest[${BASH_REMATCH[1]}]} ]] || continue
        job=${by_digest[${BASH_REMATCH[1]}]}
        ids[${id%%_*}]=$job
        [[ $id != *_[0-9]* ]] || printf -v job %s%010d "$job" "${id#*_}"
        # shellcheck disable=SC2034  # Read by name, in to_market_id.
        raw_ids[$raw]=$job
    done < <("$real" "${listing[@]:1}")
}

# Puts the site's ids into `value`, which is a list such as "12_3.batch,14_[1,2]".
to_site_ids() {
    local rest=$value id suffix site each
    [[ $SPILLWAY_SLURM_JOB ]] || return 0
    value=''
    while [[ $rest =~ ^([, ]*)([0-9]+)((_\[[^]]*\])?[^, ]*)(.*)$ ]]; do
        value+=${BASH_REMATCH[1]} id=${BASH_REMATCH[2]} suffix=${BASH_REMATCH[3]} rest=${BASH_REMATCH[5]}
        ((${#id} <= 10)) || suffix=_$((10#${id: -10}))$suffix id=${id::-10}
        site=$own
        if [[ $id != "$SPILLWAY_JOB_ID" ]]; then
            learn_ids
            site=0
            for each in "${!ids[@]}"; do
                [[ ${ids[$each]} != "$id" ]] || site=$((each > site ? each : site))
            done
            ((site > 0)) || echo "$command: the site's Slurm shows no job $id of yours" >&2
            ((site > 0)) || site=$no_job
        elif [[ $command =~ ^(sattach|sbcast|srun|sstat)$ && ${suffix%%.*} == "$task" ]]; then
            site=$own_raw suffix=${suffix#"$task"} # These know no array.
        fi
        value+=$site$suffix
    done
    value+=$rest
}

# Puts the market's id into `value`, from `ids` or `raw_ids`. It fails for another's job.
to_market_id() {
    local -n known=$1
    [[ $SPILLWAY_SLURM_JOB && $value =~ ^([0-9]+)(.*)$ ]] || return 0
    local id=${BASH_REMATCH[1]} rest=${BASH_REMATCH[2]}
    [[ ${known[$id]} ]] || learn_ids
    value=${known[$id]}$rest
    [[ ${known[$id]} ]]
}

# Sets `script`. Scripts look for their neighbours beside their own file, so one that was not sent
# gets a copy in the job's folder.
find_script() {
    script=$SPILLWAY_SCRIPT_PATH
    [[ $script == /* ]] || script=$SPILLWAY_JOB_DIR/$script
    [[ ! -f $script ]] || return 0
    script=$SPILLWAY_JOB_DIR/.script-$SPILLWAY_JOB_ID
    [[ -e $script ]] || { cp -- "$SPILLWAY_CONTROL/script" "$script.$$" && mv -- "$script.$$" "$script"; }
}

# EDIT LETTERS FLAGS ARGUMENT...: copies the arguments to `words`. On the way EDIT sees each option's
# `name` and `value`, or a plain word with no name. It may change the value, or fail to drop both.
# LETTERS and long options have a value, which is the next word unless FLAGS lists them.
read_words() {
    local edit=$1 letters=$2 flags=" ${3//$'\n'/ }" word joint
    shift 3
    while (($#)); do
        word=$1 name='' joint=''
        shift
        if [[ $word == --?* ]]; then
            name=${word%%=*}
            [[ $word == "$name" ]] || joint='='
        elif [[ $word == -[^-]* ]]; then
            name=${word:0:2}
        elif [[ $command == srun ]]; then
            words+=("$word" "$@")
            return
        fi
        value=${word#"$name$joint"}
        if [[ $name == -? && $letters != *"${name:1}"* ]]; then
            [[ ! $value ]] || set -- "-$value" "$@"
            value=''
        elif [[ $name && ! $joint$value && $flags != *" $name"* ]] && (($#)); then
            value=$1
            shift
            ! "$edit" || words+=("$name" "$value")
            continue
        fi
        ! "$edit" || words+=("$name$joint$value")
    done
}

edit_job_lists() {
    case $name in
    '' | -j | --job | --jobs | --jobid | --step | --steps) to_site_ids ;;
    -M | --cluster | --clusters) [[ ! $SPILLWAY_SLURM_JOB ]] ;; # The market has one.
    esac
}

# Pads `value` as a size such as "18" or ".18" says.
pad() {
    local width=${1#.} side=-
    [[ $1 != .* ]] || side=''
    ((10#0$width == 0)) || printf -v value "%$side*.*s" "$((10#$width))" "$((10#$width))" "$value"
}

name_logs() {
    local rest=$value id
    [[ $rest != *\\* ]] || return 0 # Slurm then replaces nothing.
    value=''
    while [[ $rest =~ ^([^%]*)%([0-9]*)(.)(.*)$ ]]; do
        printf -v id "%0*d" "$((10#0${BASH_REMATCH[2]} > 10 ? 10 : 10#0${BASH_REMATCH[2]}))" "$SPILLWAY_JOB_ID"
        [[ ! $task || ${BASH_REMATCH[3]} == A ]] || id=$own_number
        case ${BASH_REMATCH[3]} in
        j | A) ;;
        J) id+=.%s ;;
        *) id=%${BASH_REMATCH[2]}${BASH_REMATCH[3]} ;;
        esac
        value+=${BASH_REMATCH[1]}$id rest=${BASH_REMATCH[4]}
    done
    value+=$rest
}

edit_srun() {
    case $name in
    -[eio] | --err* | --inp* | --out*) name_logs ;;
    --task-p*) export SLURM_SPILLWAY_PROLOG=$value && return 1 ;;
    --jobid) to_site_ids ;;
    esac
}

run_srun() {
    export SLURM_SPILLWAY_PROLOG=$SLURM_TASK_PROLOG
    for name in SRUN_{ERROR,INPUT,OUTPUT} SLURM_STD{ERR,IN,OUT}MODE; do
        value=${!name}
        [[ ! $value ]] || { name_logs && export "$name=$value"; }
    done
    read_words edit_srun AbBcCdDeFGiIJkKLmMnNopqrStTwWx '-I -k -K --bcast --compress --contiguous
        --disable-status --exact --exclusive --external-launcher --help --hold --immediate --interactive
        --kill-on-bad-exit --label --multi-prog --nice --no-allocate --no-kill --oom-kill-step --overcommit
        --overlap --oversubscribe --preserve-env --propagate --pty --quiet --quit-on-interrupt --reboot
        --resv-ports --send-libs --spread-job --stepmgr --test-only --unbuffered --usage --use-min-nodes
        --verbose --version --whole --x11' "$@"
    exec "$real" "--task-prolog=${0%/*}/task-prolog" "${words[@]}"
}

# srun has each task run this first. A task that got none of our variables has not our PATH either.
run_task_prolog() {
    if [[ $SPILLWAY_SLURM_JOB ]]; then
        printf 'export %s\n' SLURM_JOB{_ID,ID}"=$own_number" ${task:+"SLURM_ARRAY_JOB_ID=$SPILLWAY_JOB_ID"} \
            {SLURM_THREAD_SPEC,SCANCEL_STATE}"=$SPILLWAY_BY_NAME"
    fi
    [[ ! $SLURM_SPILLWAY_PROLOG ]] || exec "$SLURM_SPILLWAY_PROLOG"
}

# A cell that is to change comes as START TEXT END LETTER SIZE STOP, and is padded only afterwards.
start=$'\36' end=$'\37' stop=$'\35'

mark_letters() {
    local rest=$value
    value=''
    while [[ $rest =~ ^([^%]*)%(\.?[0-9]*)(.)(.*)$ ]]; do
        value+=${BASH_REMATCH[1]} rest=${BASH_REMATCH[4]}
        if [[ ${BASH_REMATCH[3]} == [$marked] ]]; then
            value+=$start%${BASH_REMATCH[3]}$end${BASH_REMATCH[3]}${BASH_REMATCH[2]}$stop
        else
            value+=%${BASH_REMATCH[2]}${BASH_REMATCH[3]}
        fi
    done
    value+=$rest
}

# Nothing can stand before a named field, so each ends with the start of the next.
mark_names() {
    local item items field letter
    local -A letters=([jobid]=A [jobarrayid]=i [arrayjobid]=F [stepid]=i [command]=o [workdir]=Z)
    IFS=, read -ra items <<<"$value"
    value=''
    for item in "${items[@]}"; do
        [[ $item == *:* ]] || item+=:20
        [[ $item =~ ^([^:]+):(\.?[0-9]*)(.*)$ ]] || continue
        field=${BASH_REMATCH[1]} letter=${letters[${BASH_REMATCH[1],,}]}
        [[ $letter != [$marked] ]] || item=$field:0$end$letter${BASH_REMATCH[2]}$stop${BASH_REMATCH[3]}
        value+=${value:+,}$item$start
    done
}

edit_squeue() {
    case $name in
    -o | --format) has_format=1 && mark_letters ;;
    -s) to_site_ids ;;
    -O | --Format) has_format=1 && mark_names ;;
    *) edit_job_lists ;;
    esac
}

show_squeue() {
    local line before letter size cell="([^$start$end]*)$end(.)([.0-9]*)$stop"
    while IFS= read -r line; do
        # Each of Slurm's own formats starts with the id.
        if [[ ! $has_format && $line =~ ^(\ *)([0-9][^ ]*)(.*)$ ]]; then
            line=${BASH_REMATCH[2]}${end}i.$((${#BASH_REMATCH[1]} + ${#BASH_REMATCH[2]}))$stop${BASH_REMATCH[3]}
        fi
        while [[ $line =~ $cell ]]; do
            before=${line%%"${BASH_REMATCH[0]}"*} line=${line#*"${BASH_REMATCH[0]}"}
            value=${BASH_REMATCH[1]} letter=${BASH_REMATCH[2]} size=${BASH_REMATCH[3]}
            case $letter in
            A) to_market_id raw_ids || continue 2 ;;
            [iF]) to_market_id ids || continue 2 ;;
            o) [[ $value != spillway.${SPILLWAY_CONTROL##*-}* ]] || { find_script && value=$script; } ;;
            Z) [[ $value != "$SPILLWAY_JOB_DIR" ]] || value=$SPILLWAY_WORK_DIR ;;
            esac
            pad "$size"
            line=$before$start$value$start$line
        done
        printf '%s\n' "${line//$start/}"
    done
}

run_squeue() {
    marked=oZ${SPILLWAY_SLURM_JOB:+iAF}
    value=$SQUEUE_FORMAT
    [[ ! $value ]] || { has_format=1 && mark_letters && SQUEUE_FORMAT=$value; }
    value=$SQUEUE_FORMAT2
    [[ ! $value ]] || { has_format=1 && mark_names && SQUEUE_FORMAT2=$value; }
    read_words edit_squeue AijLMnoOpqRsStuw '-s --all --array --array-unique --expand-patterns --federation
        --help --hide --json --local --long --me --noconvert --noheader --notme --only-job-state --priority
        --sibling --start --steps --usage --verbose --version --yaml' "$@"
    [[ $SPILLWAY_SLURM_JOB || ${words[*]}$SQUEUE_FORMAT$SQUEUE_FORMAT2 == *$end* ]] || exec "$real" "${words[@]}"
    "$real" "${words[@]}" | show_squeue
    exit "${PIPESTATUS[0]}"
}

edit_table() {
    case $name in
    -n | --noh*) hides_heading=1 && return 1 ;;
    -[pP] | --pars*) is_parsable=1 ;;
    --del*) gap=$value ;;
    *) edit_job_lists ;;
    esac
}

# The heading tells which columns have ids, and the ruler how wide each column is.
show_table() {
    local heading ruler line names dashes name size row between=$gap
    IFS= read -r heading || return
    [[ $is_parsable ]] || { between=' ' && IFS= read -r ruler; }
    [[ $hides_heading ]] || printf '%s\n' "$heading" ${ruler:+"$ruler"}
    while IFS= read -r line; do
        names=$heading dashes=$ruler row=''
        while [[ $names == *JobID* && ($is_parsable || $dashes == -*) ]]; do
            if [[ $is_parsable ]]; then
                name=${names%%"$gap"*} value=${line%%"$gap"*} size=''
            else
                size=${dashes%% *} size=${#size}
                name=${names:0:size} value=${line:0:size} dashes=${dashes:size+1}
            fi
            names=${names:${#name}+${#between}} line=${line:${#value}}
            if [[ $name == *JobID* ]]; then
                value=${value// /}
                [[ $name != ' '* ]] || size=.$size
                if [[ $name == *Raw* || $command == sstat ]]; then to_market_id raw_ids; else to_market_id ids; fi || continue 2
                pad "$size"
            fi
            row+=$value${line:0:${#between}} line=${line:${#between}}
        done
        printf '%s\n' "$row$line"
    done
}

run_table() {
    local with_value=AEfFgiIjkKMNoqrRsSuWxC gap='|'
    [[ $command == sacct ]] || with_value=jo
    read_words edit_table "$with_value" '--allclusters --allocations --allsteps --allusers --array --batch-script
        --brief --completion --duplicates --env-vars --expand-patterns --federation --help --helpformat
        --json --local --long --noconvert --noheader --parsable2 --pidformat --truncate --usage
        --use-local-uid --verbose --version --whole-hetjob --yaml' "$@"
    "$real" "${words[@]}" | show_table
    exit "${PIPESTATUS[0]}"
}

edit_scontrol() {
    local key=''
    [[ ! $name ]] || { edit_job_lists; return; }
    [[ ! ${value,,} =~ ^(job|jobs|jobid|step|stepid)= ]] || key=${value%%=*}=
    plain+=("${key:-$value}")
    value=${value#"$key"}
    if [[ $value == [0-9]* ]] && [[ $key || ${plain[*],,} =~ $before_ids ]]; then
        to_site_ids
        named+=("$value")
    fi
    value=$key$value
}

# Slurm would refuse a job that was not submitted with --requeue, though its tenant has paid for more
# than one run. The next run's wrapper takes the leave back.
allow_requeue() {
    local runs=$((${SLURM_RESTART_COUNT:-0} + 1)) advice="submit it with --runs=N to pay for N runs"
    local paid="each run is charged, and the job's ceiling covers ${SPILLWAY_RUNS:=1}"
    if [[ $SPILLWAY_REQUEUE ]]; then
        ((runs < SPILLWAY_RUNS)) || echo "scontrol: $paid, so it may end the next run early; $advice" >&2
        return
    fi
    ((runs < SPILLWAY_RUNS)) || die "the job is not requeued: $paid; $advice, or give its workflow a larger --budget"
    "$real" update "JobId=$own$task" Requeue=1 && rm -f -- "$SPILLWAY_CONTROL/once.${SLURM_ARRAY_TASK_ID:-0}"
}

# In `record`, puts TEXT in the place of KEY's value, which ends where the regular expression END starts.
set_field() {
    [[ $record =~ [[:space:]]$1=(.*) ]] || return 0
    local rest=${BASH_REMATCH[1]} before=${record%"${BASH_REMATCH[1]}"}
    [[ $rest =~ ($3.*)$ ]] || return 0
    record=$before$2${BASH_REMATCH[1]}
}

show_record() {
    local key streams next='[[:space:]]+[A-Z][[:alnum:]]*='
    [[ $record =~ ^(JobId|StepId)=([^ ]+)(.*)$ ]] || { printf %s "$record" && return; }
    key=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]} record=${BASH_REMATCH[3]}
    if [[ $key == JobId && $value == "$own_raw" ]]; then
        find_script
        set_field Command "$script" '[[:space:]]+(SubmitLine|WorkDir)='
        set_field WorkDir "$SPILLWAY_WORK_DIR" "$next"
        mapfile -t streams <"$SPILLWAY_CONTROL/logs.${SLURM_ARRAY_TASK_ID:-0}"
        set_field StdOut "${streams[2]}" "($next|[[:space:]]*\$)"
        set_field StdErr "${streams[3]}" "$next"
    fi
    if [[ $value == *_* ]]; then to_market_id ids; else to_market_id raw_ids; fi || return 0
    local job=${value%%_*}
    ((${#job} <= 10)) || job=${job::-10}
    [[ ! $SPILLWAY_SLURM_JOB ]] || set_field ArrayJobId "$job" ' '
    printf %s "$key=$value$record"
}

show_scontrol() {
    local line record=''
    while IFS= read -r line; do
        [[ $line != JobId=* && $line != StepId=* ]] || { show_record; record=''; }
        record+=$line$'\n'
    done
    show_record
}

run_scontrol() {
    local plain=() named=()
    before_ids='^(sh[a-z]* (j|st)[a-z]*|notify|wr[a-z]* b[a-z_]*|up[a-z]* (job|step)[a-z]*) [^ ]+$'
    before_ids+='|^(u?hold|rel|req|resu|susp|top|wait_|listp|lists)'
    read_words edit_scontrol Mu '--all --details --federation --future --help --hide --json --local --oneliner
        --quiet --sibling --verbose --version --yaml' "$@"
    local is_own=''
    [[ ${named[*]} != "$own$task" && ${named[*]} != "$own_raw" &&
        ${named[*]} != "$SLURM_ARRAY_JOB_ID$task" ]] || is_own=1
    case ${plain[*],,} in
    req*) [[ ! $is_own ]] || allow_requeue || exit ;;
    wr*' b'*)
        [[ ! $is_own || ${plain[3]} != - ]] || exec cat -- "$SPILLWAY_CONTROL/script"
        [[ ! $is_own ]] || exec cp -- "$SPILLWAY_CONTROL/script" "${plain[3]:-slurm-${plain[2]}.sh}"
        ;;
    sh*' j'* | sh*' st'*)
        [[ $SPILLWAY_SLURM_JOB || $is_own ]] || exec "$real" "${words[@]}"
        "$real" "${words[@]}" | show_scontrol
        exit "${PIPESTATUS[0]}"
        ;;
    esac
    exec "$real" "${words[@]}"
}

edit_sbcast() { [[ ! $name ]] || edit_job_lists; }

[[ $command != task-prolog ]] || { run_task_prolog; exit; }
find_real "$command"
[[ $SLURM_CONF || ! $SPILLWAY_SLURM_CONF ]] || export SLURM_CONF=$SPILLWAY_SLURM_CONF
if [[ $SPILLWAY_SLURM_JOB ]]; then
    export SLURM_JOB_ID=$own_raw SLURM_JOBID=$own_raw ${task:+"SLURM_ARRAY_JOB_ID=$own"}
    for name in SLURM_THREAD_SPEC SCANCEL_STATE; do [[ ${!name} != "$SPILLWAY_BY_NAME" ]] || unset "$name"; done
elif [[ $command != scontrol && $command != squeue ]]; then
    exec "$real" "$@"
fi
case $command in
srun) run_srun "$@" ;;
squeue) run_squeue "$@" ;;
sacct | sstat) run_table "$@" ;;
scontrol) run_scontrol "$@" ;;
sinfo) words=("$@") ;;
sbcast) read_words edit_sbcast jsFt '--compress --force --preserve --send-libs --verbose' "$@" ;;
*) read_words edit_job_lists AjMnopqRsStuw '--batch --ctld --full --hurry --interactive --label --layout --long --me
    --noheader --norm --pty --quiet --verbose --weights' "$@" ;;
esac
exec "$real" "${words[@]}"
