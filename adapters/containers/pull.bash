#!/bin/bash
# launcher.cpp puts this before launcher.bash, and the site's settings in this paragraph's place.
declare sw_apptainer sw_disk

sw_die() {
    echo "spillway: $*" >&2
    exit 125
}

# Runs COMMAND... unless FILE exists, on one node at a time. The lock is a folder, which every shared
# file system makes only once. Its holder touches it, so that one whose holder has died is seen.
sw_once() {
    local file=$1 lock=$1.lock touched seen=none since=$SECONDS
    until [[ -e $file || -L $file ]]; do
        if mkdir -- "$lock" 2>/dev/null; then
            (
                holder=$BASHPID
                while sleep 5 && kill -0 "$holder"; do touch -c -- "$lock"; done >/dev/null 2>&1 &
                trap 'kill $!; rm -rf -- "$lock"' EXIT
                trap 'exit 143' TERM
                [[ -e $file || -L $file ]] || "${@:2}"
            )
            return
        fi
        sleep 0.5
        : <"${file%/*}" # An NFS client now asks its server.
        touched=$(stat -c %Y -- "$lock" 2>/dev/null)
        [[ $touched == "$seen" ]] || seen=$touched since=$SECONDS
        [[ $touched ]] || ((SECONDS - since < 5)) || sw_die "cannot write in ${file%/*}; is it over its quota?"
        ((SECONDS - since < 120)) || rm -rf -- "$lock"
    done
}

# Becomes `apptainer VERBOSITY pull FILE NAME`, with the tenant's login at that registry alone.
sw_apptainer_pull() {
    local name login
    for name in "${!SPILLWAY_PULL_@}" "${!SPILLWAY_HELD_SPILLWAY_PULL_@}"; do
        login=${!name}
        [[ ${login%% *} == "${3%%/*}" ]] || continue
        login=${login#* }
        export APPTAINER_DOCKER_USERNAME=${login%%:*} APPTAINER_DOCKER_PASSWORD=${login#*:}
    done
    APPTAINER_TMPDIR=${APPTAINER_TMPDIR:-$sw_disk} exec "$sw_apptainer" "$1" pull --disable-cache "$2" "docker://$3"
}

# Notes in LINK which digest the image NAME has for this job. Apptainer tells it only in its debug
# output, before it fetches anything, and ends when that is no longer read.
sw_resolve() {
    local digest=${2#*@sha256:}
    [[ $2 == *@* ]] || digest=$(sw_apptainer_pull --debug "$sw_disk/unwanted.sif" "$2" 2>&1 |
        sed -nE '/source image digest for .* is [0-9a-f]{64}$/ { s/.* //p; q; }')
    # Without a digest a pull will say what is wrong, or else give this job a copy of its own.
    [[ $digest ]] || sw_download "$1.sif" "$2" || return
    ln -sn -- "1 $2 ${digest:+sha256:$digest}" "$1"
}

sw_download() {
    echo "spillway: pulling $2" >&2
    (sw_apptainer_pull --quiet "$lock/image.sif" "$2") >&2 && mv -- "$lock/image.sif" "$1"
}

# Sets sw_image to a file with the image NAME. All of a job's tasks and runs get the same one, and
# the tenant's later jobs find it in the home.
sw_pull() {
    local name=$1 link digest copies=$HOME/.spillway/images
    local advice="check its name, and give --pull-secret if it is private"
    link=$(sha256sum <<<"$name")
    link=${SPILLWAY_CONTROL:-${sw_shared:-$PWD}}/images/${link:0:16}
    mkdir -p -- "${link%/*}" "$copies" || sw_die "cannot make a folder for the image $name"
    sw_once "$link" sw_resolve "$link" "$name" || sw_die "cannot pull the image $name; $advice"
    read -r _ _ digest < <(readlink -- "$link")
    sw_image=$link.sif
    [[ $digest ]] || return 0
    [[ $name == *@* ]] || name=${name%:*}@$digest
    sw_image=$copies/${digest#*:}.$HOSTTYPE.sif
    sw_once "$sw_image" sw_download "$sw_image" "$name" || sw_die "cannot pull the image $name; $advice"
}
