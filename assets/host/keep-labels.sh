# shellcheck shell=sh
# keep-labels: keep the labels and taints on standard input until this host has registered.
. ./lib.sh
claim
take_config
place "$config" "$state/inherited.json"
sync "$state"
