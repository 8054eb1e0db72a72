# shellcheck shell=sh
# etcd-health: succeed if the member that kubespray set up on this host has a quorum.
. ./lib.sh
answer=$(etcd_health) || true
case $answer in *'/health 200') ;; *) echo "it answers: ${answer:-nothing}" >&2 && exit 1 ;; esac
