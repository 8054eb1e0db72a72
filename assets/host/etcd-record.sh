# shellcheck shell=sh
# etcd-record REVISION:UID: record the revision that the cluster's etcd has reached, and the UID that identifies its data.
. ./lib.sh
[ ! -e "$state/format" ] || record_etcd "$1"
