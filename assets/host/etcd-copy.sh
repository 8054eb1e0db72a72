# shellcheck shell=sh
# etcd-copy DATA_DIR FILE: keep a copy of the database of a member that has no quorum. Such a member gives no snapshot, and writes nothing.
. ./lib.sh
take_turn etcd-snapshot
mkdir -p "${2%/*}"
need_room "${2%/*}" "$(stat -c %s "$1/member/snap/db")"
(umask 077 && cp "$1/member/snap/db" "$2.part")
place "$2.part" "$2"
