# shellcheck shell=sh
# etcd-snapshot BIN_DIR DATA_DIR FILE: save a snapshot of this host's member.
. ./lib.sh
PATH=$1:$PATH
take_turn etcd-snapshot
mkdir -p "${3%/*}"
save_snapshot "$2" "$3"
