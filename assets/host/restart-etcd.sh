# shellcheck shell=sh
# restart-etcd: restart the member without waiting for it, since it becomes ready only when enough of the others run.
. ./runtime.sh
systemctl -q enable etcd
systemctl stop etcd
remove_etcd_container
systemctl reset-failed etcd 2>/dev/null || true
systemctl start --no-block etcd
