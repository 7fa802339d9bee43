#!/bin/bash
# The BASH_ENV of a job that sees the market's ids. A script that names one of Slurm's commands by
# its path gets what the name gives, since bash looks for a function first.
for sw_command in ${SPILLWAY_BY_PATH-}; do
    eval "function $sw_command { ${sw_command##*/} \"\$@\"; }"
done
unset sw_command
# shellcheck disable=SC1090 # The site's own, such as Lmod's.
[[ ! -r ${SPILLWAY_BASH_ENV-} ]] || . "$SPILLWAY_BASH_ENV"
