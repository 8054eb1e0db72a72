# shellcheck shell=sh
# become-member: close the bracket that init or join opened.
. ./lib.sh
set_stage member
rm -f "$state/inherited.json"
