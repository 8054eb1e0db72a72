# shellcheck shell=sh
# etcd-forget BIN_DIR DATA_DIR: stop etcd and delete its data, on a host whose join has not finished and which etcd does not list.
. ./lib.sh
if [ -e "$state/host-etcd" ]; then
  [ -e "$2/member" ] || exit 0
  [ -e "$state/etcd-start.env" ]
  systemctl stop etcd
  rm -rf --one-file-system "${2:?}/member"
  exit 0
fi
[ "$(cat "$state/stage")" = joining ]
[ -e "$2/member" ] || [ -e /etc/kubernetes/manifests/etcd.yaml ] || exit 0
await_kubeadm
systemctl stop kubelet
"$1/crictl" ps -q --name '^etcd$' | xargs -r "$1/crictl" stop -t 10 >/dev/null
# The manifest stays as the sign that init has run, and is written anew before the kubelet starts again.
rm -rf --one-file-system "${2:?}/member"
