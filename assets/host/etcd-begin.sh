# shellcheck shell=sh
# etcd-begin new|existing MEMBERS: note the member list for the first start of etcd as a service of this host.
. ./lib.sh
claim
if [ "$1" = new ]; then printf '%s\n' "$2" >"$state/etcd-founders"; fi
printf 'ETCD_INITIAL_CLUSTER_STATE=%s\nETCD_INITIAL_CLUSTER=%s\n' "$1" "$2" >"$state/incoming/etcd-start.env"
place "$state/incoming/etcd-start.env" "$state/etcd-start.env"
sync "$state"
