# shellcheck shell=sh
# begin-founding FOUNDERS: mark this host as a control plane of a cluster that is being created.
. ./lib.sh
claim
printf '%s\n' "$1" >"$state/founders"
sync "$state/founders"
set_stage founding
