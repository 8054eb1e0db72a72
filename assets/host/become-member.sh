# shellcheck shell=sh
# become-member: record that this host has finished its init or join, and delete the saved labels and taints of its previous Node.
. ./lib.sh
set_stage member
rm -f "$state/inherited.json"
