# shellcheck shell=sh
# commit PART: record that the part's change works. This clears its pending mark and deletes the files saved for a rollback.
. ./lib.sh
[ ! -d "$state/previous/$1/.written" ] || cp -aT "$state/previous/$1/.written" "$state/written"
rm -rf "${state:?}/previous/$1"
rm -f "$state/owed/$1"
