# shellcheck shell=sh
# need-room DIR BYTES: fail unless that much can be written there.
. ./lib.sh
need_room "$1" "$2"
