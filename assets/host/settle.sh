# shellcheck shell=sh
# settle PART: the change works, so nothing is owed for it and the way back can go.
. ./lib.sh
rm -rf "${state:?}/previous/$1"
rm -f "$state/owed/$1"
