# shellcheck shell=sh
# commit PART: the change works, so nothing is pending for it and the way back can go.
. ./lib.sh
[ ! -d "$state/previous/$1/.written" ] || cp -aT "$state/previous/$1/.written" "$state/written"
rm -rf "${state:?}/previous/$1"
rm -f "$state/owed/$1"
