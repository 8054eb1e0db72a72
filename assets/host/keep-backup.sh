# shellcheck shell=sh
# keep-backup PATH SIZE CHECKSUM: store the backup on standard input.
# In the folder of pre-upgrade backups, keep the first and the last of each version: a later one may be of a half-upgraded cluster.
. ./lib.sh
dir=${1%/*} name=${1##*/}
(umask 077 && mkdir -p "$dir")
need_room "$dir" "$2"
trap 'rm -f "$dir/.partial"' EXIT
(umask 077 && cat >"$dir/.partial")
[ "$(sha256sum <"$dir/.partial")" = "$3  -" ] || { echo 'the backup was damaged on its way' >&2 && exit 1; }
sync "$dir/.partial"
mv -f "$dir/.partial" "$1"
sync "$dir"
case $dir in *-before-upgrade) find "$dir" -maxdepth 1 -name "${name%%-*}-*.tar.gz" | sort | sed '1d;$d' | xargs -r rm ;; esac
