# shellcheck shell=sh
# begin-control-plane STAGE MEMBERS: mark this host as a control plane that is founding or joining, with etcd's member list.
. ./lib.sh
claim
printf '%s\n' "$2" >"$state/.founders"
place "$state/.founders" "$state/founders"
set_stage "$1"
