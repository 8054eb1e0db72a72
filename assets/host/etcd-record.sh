# shellcheck shell=sh
# etcd-record REVISION:UID: note which etcd is the cluster's, and how far it has come.
. ./lib.sh
[ ! -e "$state/format" ] || record_etcd "$1"
